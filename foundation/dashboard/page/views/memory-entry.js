// One entry of memory, and the words for its kind, privacy and source.

import { h } from "/dom.js";
import { t, translateMessage } from "/language.js";
import { badge, CLOCK, joinFacts, markdown, time } from "/parts.js";

const DAY = { year: "numeric", month: "short", day: "numeric" };
const isLong = (text) => text.length > 500 || text.split("\n").length > 8;
const listWords = (node) => (Array.isArray(node) ? node.slice(1).flatMap(listWords) : [node]);

export function nameNamespace(name) {
  return name === "global" ? t("Everywhere") : name === "personal" ? t("Outside projects") : name;
}

export const listKinds = () => [
  ["note", t("Note")],
  ["fact", t("Fact")],
  ["preference", t("Preference")],
  ["decision", t("Decision")],
  ["lesson", t("Lesson")],
];

function nameKind({ kind, session }) {
  const others = [
    ["summary", t("Summary")],
    ["turn", session ? t("From a session") : t("From a conversation")],
    ["reminder", t("Reminder")],
    ["link", t("Connection")],
    ["document", t("From your own files")],
    ["evidence", t("Record of a run")],
  ];
  return new Map([...listKinds(), ...others]).get(kind) ?? kind;
}

function nameSource({ kind, source, is_edited: isEdited }) {
  if (kind === "evidence" || source === "consolidate") return null;
  if (kind === "document") return source;
  if (source === "typed by hand") return t("Typed into a file");
  if (source === "the person") return isEdited ? t("Edited by you") : t("Noted by you");
  return t("Noted by {name}", { name: translateMessage(source.replace(/ \(MCP\)$/, "")) });
}

// A day with no time is the same day in every zone.
function renderTime({ at, day }) {
  return day ? time(day, { ...DAY, timeZone: "UTC" }) : at && time(at, { ...DAY, ...CLOCK });
}

function renderText({ kind, key, text, markdown: nodes }) {
  const name = key && h("strong", {}, key);
  if (kind !== "evidence" && !isLong(text)) return h("div.text", {}, name, markdown(nodes));
  const opening = listWords(nodes[0] ?? "").join("").slice(0, 160);
  return h("details", {}, h("summary", {}, name, name && " ", opening, kind !== "evidence" && "…"), markdown(nodes));
}

export function renderEntry(entry, actions) {
  const about = joinFacts(nameKind(entry), nameNamespace(entry.namespace), nameSource(entry), renderTime(entry));
  const marks = [
    entry.pinned && badge(t("Pinned"), "good", "pin"),
    entry.privacy === "private" && badge(t("Private"), "plain", "lock"),
    entry.privacy === "public" && badge(t("Public")),
  ];
  const line = h("p.about.quiet", {}, marks, h("span", {}, about));
  return h("li.entry", {}, h("div", {}, renderText(entry), line), h("div.buttons", {}, actions));
}
