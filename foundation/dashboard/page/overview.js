import { read } from "/api.js";
import { badge, button, facts, fill, h, prose, quiet, trouble, when } from "/dom.js";
import { simply } from "/plan.js";

export function overviewView() {
  const titles = ["Projects", "Tasks", "Routes", "Grants", "Hosts", "Backup", "Doctor"];
  const boxes = Object.fromEntries(titles.map((title) => [title, h("div", {}, quiet("Looking…"))]));
  const heading = h("h1", { tabindex: "-1" }, "Overview");
  const show = (title, outcome, render) => fill(boxes[title], outcome.data ? render(outcome.data) : trouble(outcome));
  const again = () => (load(), heading.focus());
  let seen = null;

  async function load() {
    const [status, profiles] = await Promise.all([read("status"), read("profiles")]);
    show("Projects", status, (data) => items(data.projects, project, "None yet. `foundation project add NAME --path DIR` adds one."));
    show("Routes", profiles, (data) => items(data.flatMap(routes), route, "No project is routed to an account."));
    show("Tasks", status, (data) => items(data.tasks, (one) => task(one, again), "No task is open."));
    show("Grants", status, (data) => items(data.grants, (one) => grant(one, again), "No grant stands."));
    show("Backup", status, backup);
  }

  // These two look at every file, so they do so once for each visit.
  read("hosts").then((outcome) => show("Hosts", outcome, (data) => items(data, host, "None is connected. Run `foundation host connect`.")));
  read("doctor").then((outcome) => show("Doctor", outcome, (data) => items(data.findings, finding, "All is well.")));

  function update({ latest }) {
    if (latest.error || latest.data === seen) return;
    seen = latest.data;
    load();
  }

  const cards = titles.map((title) => h("section.card", { "aria-label": title }, h("h2", {}, title), boxes[title]));
  return { element: h("section", {}, heading, h("div.grid", {}, cards)), update };
}

function items(list, render, otherwise) {
  return list?.length ? h("ul.items", {}, list.map((one) => h("li", {}, render(one)))) : quiet(otherwise);
}

const title = (...parts) => h("div.title", {}, parts);

const project = (one) => [
  title(h("strong", {}, one.name), h("span.quiet", {}, one.links.map((link) => link.stored).join(", "))),
  facts([["Now", one.now], ["Next", one.next_step], ["Blockers", one.blockers]]),
];

const routes = (profile) => [...profile.projects, ...(profile.default ? ["Outside projects"] : [])].map((from) => ({ from, profile }));

const route = ({ from, profile }) =>
  title(h("strong", {}, from), "→", h("code", {}, profile.account), h("span.quiet", {}, `${profile.provider}, profile ${profile.name}`));

const task = (one, again) => [
  title(h("strong", {}, `${"↳ ".repeat(one.depth)}${one.name}`), badge(one.state), h("span.quiet", {}, one.project), button("Revoke", () => simply("revoke-task", { id: one.id }, again), "danger")),
  facts([["Goal", one.goal], ["It claims", one.report?.summary], ["Decide", one.decision && h("span", {}, prose(one.decision))]]),
];

const grant = (one, again) => [
  title(h("strong", {}, one.covers), button("Revoke", () => simply("revoke-grant", { id: one.id }, again), "danger")),
  h("p.quiet", {}, [one.project ?? "Outside projects", one.task, ...one.profiles].filter(Boolean).join(" · "), ", until ", when(one.expires)),
];

const host = (one) => [title(h("strong", {}, one.name), badge(one.status)), quiet(one.reason)];

const finding = (one) => [title(badge(one.level), h("span", {}, prose(one.message))), quiet(one.fix)];

function backup({ backup, warnings }) {
  const warned = warnings.map((text) => h("p.note", {}, prose(text)));
  if (!backup?.last_good) return [quiet(`None yet. Run \`foundation backup ${backup?.targets.length ? "create" : "init"}\`.`), warned];
  const [size, unit] = [[172800, "day"], [3600, "hour"], [0, "minute"]].find(([least]) => backup.age_seconds >= least);
  const age = new Intl.RelativeTimeFormat("en").format(-Math.floor(backup.age_seconds / (Math.min(size, 86400) || 60)), unit);
  const copies = `${backup.copies}, with the root itself; ${backup.off_site ? "one is" : "none is"} off site`;
  return [facts([["Last good", backup.age_seconds < 60 ? "just now" : age], ["Copies", copies], ["Targets", backup.targets.join(", ")]]), warned];
}
