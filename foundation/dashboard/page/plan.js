// A plan in words, and the form under it.

import { act, read } from "/api.js";
import { fill, h, pauseButtons, refill } from "/dom.js";
import { icon } from "/icons.js";
import { t, translateMessage } from "/language.js";
import { showProblem, showSuccess } from "/notices.js";
import { badge, button, facts, message, problem, warning } from "/parts.js";
import { describeAccounts, describeAction, listing } from "/views/plan-actions.js";
import { describeRisk, describeTitle } from "/views/plan-words.js";

export function planHeading(plan, attributes = {}) {
  const [label, tone] = describeRisk(plan.risk);
  const title = h("h2", { tabindex: "-1", ...attributes }, describeTitle(plan));
  return h("div.plan-heading", {}, title, badge(`${plan.risk} · ${label}`, tone));
}

export function planBody(plan) {
  const usesAProgram = plan.actions.some((action) => action.command || action.tool);
  return h(
    "div.plan",
    {},
    plan.summary.map((line) => h("p", {}, line)),
    plan.entries.map(quoteMemory),
    h("ol.actions", {}, plan.actions.map((action) => describeAction(action, plan))),
    facts([
      [t("Account"), (usesAProgram || plan.accounts.length > 0) && describeAccounts(plan.accounts)],
      [t("Folder"), plan.folder],
      [t("Uses the files"), plan.files],
    ]),
    plan.has_own_steps && warning(t("The caller wrote these steps itself. They are not a skill that you trust.")),
    plan.is_untrusted && warning(t("It was made from text that others wrote, such as mail. Read it with care.")),
    plan.why && h("p.note", {}, t("It needs you, as it {reason}.", { reason: translateMessage(plan.why) })),
    plan.notes.map((note) => h("p.note", {}, translateMessage(note))),
    plan.irreversible.map((why) => warning(h("strong", {}, t("Cannot be undone.")), " ", explainFinality(why, plan))),
    plan.risk >= "L2" && h("p.quiet.risk", {}, icon("lock"), h("span", {}, describeRisk(plan.risk)[2])),
    h("details.raw", {}, h("summary", {}, t("Details")), listing(plan.text)),
  );
}

// Of a plain command the plan knows only that it has no undo. Of a push there is more to say.
function explainFinality(why, plan) {
  const isBarePush = plan.pushes && why.startsWith("No undo is known");
  return isBarePush ? t("Anyone who can read the remote may fetch the commits at once.") : translateMessage(why);
}

// Plans and the log name memory by ids alone, so that they keep no copy.
export function quoteMemory(id) {
  const quote = h("blockquote", { "data-entry": id });
  loadQuote(quote);
  return quote;
}

// An entry may be forgotten or made private while it is quoted.
export const refreshQuotes = () => document.querySelectorAll("blockquote[data-entry]").forEach(loadQuote);

async function loadQuote(quote) {
  const { data, error } = await read("remembered", { id: quote.dataset.entry });
  refill(quote, [data, error], () => {
    if (error) return error.code === "not_found" ? t("An entry that memory no longer holds") : message(error.message);
    return [data.privacy === "private" && [badge(t("Private"), "plain", "lock"), " "], data.text];
  });
}

// `choices` are the buttons: [label, send, kind]. The first is also what Enter in the passphrase chooses.
export function answerForm(plan, choices, done) {
  const fault = h("div");
  const passphrase = plan.risk === "L3" && h("input", { type: "password", autocomplete: "off" });

  async function choose(send) {
    if (fault.ariaBusy) return;
    fault.ariaBusy = true;
    const outcome = await send({ expect: plan.hash, passphrase: passphrase ? passphrase.value : "" });
    fault.ariaBusy = null;
    if (passphrase) passphrase.value = "";
    if (!outcome.error) return done(outcome);
    // A plan that no longer waits loses its card, and the explanation must outlast that.
    const isOver = ["stale_plan", "denied", "not_found"].includes(outcome.error.code) && !fault.closest("dialog");
    if (isOver || !fault.isConnected) return showProblem(outcome);
    fill(fault, problem(outcome));
    if (passphrase) passphrase.focus();
  }

  const buttons = choices.map(([label, send, kind]) => button(label, () => choose(send), kind));
  if (passphrase) passphrase.addEventListener("keydown", (event) => event.key === "Enter" && buttons[0].click());
  const field = passphrase && h("label", {}, t("Passphrase"), passphrase);
  return h("div.answer", {}, h("div.buttons", {}, field, buttons), fault);
}

// Shows the plan for an act, and carries out that very plan if the person agrees.
export async function confirmPlan(name, request, label, done) {
  const shown = await act(name, request);
  if (document.querySelector("dialog")) return;
  if (shown.error) return showProblem(shown);
  if (!shown.plan) return showSuccess(shown.message);
  const title = describeTitle(shown.plan);
  const dialog = h("dialog.card", { "aria-label": title, onclose: () => dialog.remove() });
  const choices = [
    [label, (answer) => act(name, { ...request, ...answer }), "primary"],
    [t("Cancel"), async () => ({ status: "cancelled" }), "plain"],
  ];
  const form = answerForm(shown.plan, choices, ({ status }) => {
    dialog.close();
    if (status === "cancelled") return;
    showSuccess(status === "verified" ? t("Verified: {title}.", { title }) : t("Done, but not verified: {title}.", { title }));
    done();
  });
  document.body.append(fill(dialog, planHeading(shown.plan, { autofocus: true }), planBody(shown.plan), form));
  dialog.showModal();
  pauseButtons(dialog);
}
