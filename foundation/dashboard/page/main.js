import { read } from "/api.js";
import { fill } from "/dom.js";
import { memoryView } from "/memory.js";
import { overviewView } from "/overview.js";
import { timelineView } from "/timeline.js";
import { waitingView } from "/waiting.js";

const VIEWS = { "#waiting": waitingView, "#timeline": timelineView, "#overview": overviewView, "#memory": memoryView };
let view, timer, asked = 0;

async function refresh() {
  clearTimeout(timer);
  const own = ++asked;
  const [waiting, latest] = await Promise.all([read("waiting"), read("latest")]);
  if (own !== asked) return;
  timer = setTimeout(refresh, 1000);
  const count = waiting.data?.length ?? 0;
  fill(document.getElementById("count"), String(count)).hidden = count === 0;
  document.title = count ? `(${count}) foundation` : "foundation";
  view.update({ waiting, latest });
}

function show() {
  const name = Object.hasOwn(VIEWS, location.hash) ? location.hash : "#waiting";
  for (const link of document.querySelectorAll("nav a")) link.ariaCurrent = link.hash === name ? "page" : null;
  view = VIEWS[name](refresh);
  fill(document.getElementById("view"), view.element);
  refresh();
}

addEventListener("hashchange", () => (show(), document.querySelector("h1").focus()));
addEventListener("focus", refresh);
show();
