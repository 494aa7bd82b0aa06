import { act } from "/api.js";
import { badge, fill, h, prose, quiet, say, trouble, when } from "/dom.js";
import { answerForm, planBody } from "/plan.js";

export function waitingView(refresh) {
  const heading = h("h1", { tabindex: "-1" }, "Waiting for you");
  const empty = h("div");
  const list = h("div.cards");
  const cards = new Map();

  function card(plan) {
    const approve = (length) => (answer) => act("approve", { ...answer, length });
    const choices = [
      ["Approve once", approve(null), "primary"],
      ...(plan.grant ? [["For 2 hours", approve("2h")], ["For a week", approve("7d")]] : []),
      ["Deny", () => act("deny", { id: plan.hash }), "danger"],
    ];
    return h(
      "article.card",
      { "aria-label": plan.title },
      h("h2", { tabindex: "-1" }, badge(plan.risk), plan.title),
      h("p.quiet", {}, `Plan ${plan.id}, asked for by ${plan.caller}, `, when(plan.at)),
      planBody(plan),
      plan.risk === "L3" && !plan.has_passphrase && h("p.note", {}, prose("Set a passphrase first: `foundation passphrase`.")),
      answerForm(plan, choices, (outcome) => (say(outcome.message), refresh())),
      plan.grant && quiet(`For a time, it also covers later plans, unseen: ${plan.grant}, here and as this account.`),
    );
  }

  // A card that slides under the pointer must not take a click that was meant for the one before it.
  function holdStill() {
    const buttons = [...list.querySelectorAll("button")].filter((one) => one !== document.activeElement);
    for (const one of buttons) one.disabled = true;
    setTimeout(() => buttons.forEach((one) => (one.disabled = false)), 600);
  }

  function update({ waiting }) {
    if (waiting.error) return fill(empty, trouble(waiting));
    let hasMoved = false;
    for (const [hash, element] of cards) {
      if (waiting.data.some((plan) => plan.hash === hash)) continue;
      const hadFocus = element.contains(document.activeElement);
      const next = element.nextElementSibling?.querySelector("h2") ?? heading;
      element.remove();
      cards.delete(hash);
      if (hadFocus) next.focus();
      hasMoved = true;
    }
    for (const plan of waiting.data.filter((one) => !cards.has(one.hash))) {
      cards.set(plan.hash, list.appendChild(card(plan)));
    }
    if (hasMoved) holdStill();
    const calm = h("div.empty", {}, h("strong", {}, "Nothing waits."), "A plan appears here as soon as an agent needs you.");
    if (cards.size > 0) fill(empty);
    else if (!empty.querySelector(".empty")) fill(empty, calm);
  }

  return { element: h("section", {}, heading, empty, list), update };
}
