// Shows the view that the address names, and tells it once a second what waits and how long the log is.

import { getViewName } from "/address.js";
import { onNews, read } from "/api.js";
import { fill, h } from "/dom.js";
import { icon } from "/icons.js";
import { setLanguage, t } from "/language.js";
import { refreshQuotes } from "/plan.js";
import { memoryView } from "/views/memory.js";
import { overviewView } from "/views/overview.js";
import { routinesView } from "/views/routines.js";
import { sessionsView } from "/views/sessions.js";
import { timelineView } from "/views/timeline.js";
import { waitingView } from "/views/waiting.js";

setLanguage((await read("language")).data ?? { language: "en", texts: {}, messages: {} });

const VIEWS = {
  waiting: [t("Waiting"), "inbox", waitingView],
  overview: [t("Overview"), "home", overviewView],
  sessions: [t("Sessions"), "chat", sessionsView],
  timeline: [t("Timeline"), "list", timelineView],
  routines: [t("Reminders"), "bell", routinesView],
  memory: [t("Memory"), "book", memoryView],
};
const counter = h("span.count", { hidden: true });
const followQuotes = onNews(refreshQuotes);
let view, timer, asked = 0;

async function refresh() {
  clearTimeout(timer);
  const own = ++asked;
  const [waiting, latest] = await Promise.all([read("waiting"), read("latest")]);
  if (own !== asked) return;
  timer = setTimeout(refresh, 1000);
  const count = waiting.data?.length ?? 0;
  fill(counter, String(count)).hidden = count === 0;
  document.title = count ? `(${count}) foundation` : "foundation";
  followQuotes({ latest });
  view.update({ waiting, latest });
}

function showView() {
  if (!Object.hasOwn(VIEWS, getViewName())) history.replaceState(null, "", "#waiting");
  const name = getViewName();
  for (const link of document.querySelectorAll("nav a")) link.ariaCurrent = link.hash === `#${name}` ? "page" : null;
  document.querySelector("dialog")?.close();
  view = VIEWS[name][2](refresh);
  fill(document.getElementById("view"), view.element);
  refresh();
}

const links = Object.entries(VIEWS).map(([name, [title, iconName]]) =>
  h("a", { href: `#${name}` }, icon(iconName), h("span", {}, title), name === "waiting" && counter),
);
fill(document.querySelector("nav"), links).ariaLabel = t("Views");
addEventListener("hashchange", () => (showView(), document.querySelector("h1").focus()));
addEventListener("focus", refresh);
showView();
