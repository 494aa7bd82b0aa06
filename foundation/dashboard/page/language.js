// The page's language. Texts are written in English, and the server sends their translations.

const VALUES = { cause: ".+", code: "\\d+", count: "[\\d,]+" };
const WORDED = ["cause", "profiles", "projects", "reason", "target", "title", "why"]; // These values may be messages too.

let [texts, messages, patterns] = [new Map(), new Map(), []];

export function setLanguage(data) {
  document.documentElement.lang = data.language;
  [texts, messages] = [data.texts, data.messages].map((pairs) => new Map(Object.entries(pairs)));
  const withValues = [...messages.keys()].filter((text) => text.includes("{"));
  patterns = withValues.sort((one, other) => other.length - one.length).map((text) => [compilePattern(text), messages.get(text)]);
}

// A value ends with its sentence, unless it is a `{cause}`, and a phrase such as "Run {command}" matches no whole sentence.
function compilePattern(text) {
  const literal = text.replace(/[.*+?^$()|[\]\\]/g, "\\$&");
  const ending = /\.( |$)/.test(text) ? "$" : "(?<!\\S\\.)$";
  const capture = (_, name) => `(?<${name}>${VALUES[name] ?? "(?:(?!\\. ).)+?"})`;
  return new RegExp(`^${literal.replace(/\{(\w+)\}/g, capture)}${ending}`, "s");
}

// Translates a text of the page's own, and puts each value in place of its `{name}`. Always give it a plain string
// literal, by which a test finds it. `one|many` chooses by the value `count`. If a value is an element, this returns a list.
export function t(text, values = {}) {
  const forms = (texts.get(text) ?? text).split("|");
  return insertValues(forms.at(values.count === 1 ? 0 : -1), values);
}

function insertValues(text, values) {
  const filled = text.split(/\{(\w+)\}/).map((piece, index) => (index % 2 ? formatValue(values[piece]) : piece));
  return filled.some((piece) => piece instanceof Node) ? filled : filled.join("");
}

const formatValue = (value) => (typeof value === "number" ? value.toLocaleString(getLocale()) : value);

// Translates a message that the server has worded, if messages*.json know it. Never give it a person's own text.
export const translateMessage = (message) => (message?.length < 600 && translateSentences(message)) || message;

// The server joins a cause to its cure, so a message may be several known ones in a row.
function translateSentences(message) {
  const [, first, rest] = /^(.+?\.) (.+)$/s.exec(message) ?? [];
  const whole = findTranslation(message);
  if (whole || !first) return whole;
  const [opening, ending] = [findTranslation(first), translateSentences(rest)];
  return opening && ending && opening + ending;
}

function findTranslation(message) {
  if (messages.has(message)) return messages.get(message);
  for (const [pattern, translation] of patterns) {
    const values = pattern.exec(message)?.groups;
    if (!values) continue;
    for (const name of WORDED) values[name] = translateMessage(values[name]);
    return insertValues(translation, values);
  }
}

// In English, dates and numbers follow the browser's region.
export function getLocale() {
  const language = document.documentElement.lang;
  return navigator.languages.find((tag) => language === "en" && tag.startsWith("en")) ?? language;
}
