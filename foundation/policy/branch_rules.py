"""Applies the rules that name `branches`, which go by the branches that a push changes and not by its words."""

from collections.abc import Collection, Iterable

from foundation.policy.evaluator import Decision, Evaluation, Policy
from foundation.policy.risk import Risk
from foundation.policy.rules import Rule, matches_pattern


def has_branch_rules(policy: Policy) -> bool:
    return any(rule.branches for layer in policy.layers for rule in layer)


def apply_branch_rules(
    evaluation: Evaluation, policy: Policy, refs: Collection[str] | None, defaults: Collection[str], *, may_free: bool
) -> Evaluation:
    """Return the evaluation of a push with these rules applied. `refs` is None if those branches are unknown.

    A risk is lowered only if `may_free`, and if a rule frees every ref. No pattern frees one of the `defaults`.
    """

    def decide(decision: Decision) -> Iterable[Decision]:
        if decision.words != ("git", "push") or not (usual := decision.rule):
            return [decision]
        layers = [[rule for rule in layer if _is_about(rule, decision, policy)] for layer in policy.layers]
        if refs is None:
            stricter = [rule for layer in layers for rule in layer if rule.risk > usual.risk]
            doubt = "it is not certain which branch it pushes (name one, in a push of its own), and for some "
            return [decision, *(_decide_by(rule._replace(reason=doubt + rule.reason), decision) for rule in stricter)]
        rules = [_find_rule(layers, ref, defaults) or usual for ref in refs]
        is_final = not may_free or usual.risk > Risk.L2
        keeps_usual = is_final and not (may_free and all(rule.replaces(usual) for rule in rules))
        return [*([decision] if keeps_usual else []), *(_decide_by(rule, decision) for rule in rules)]

    return evaluation._replace(decisions=tuple(one for old in evaluation.decisions for one in decide(old)))


def _is_about(rule: Rule, decision: Decision, policy: Policy) -> bool:
    return bool(rule.branches) and rule.matches(decision.argv[1:], policy.syntax["git"])


def _decide_by(rule: Rule, decision: Decision) -> Decision:
    return decision._replace(risk=rule.risk, reason=rule.reason, rule=rule)


def _find_rule(layers: list[list[Rule]], ref: str, defaults: Collection[str]) -> Rule | None:
    """Return the strictest rule for a ref in the last layer that has one, or any rule that forbids it."""
    if (branch := ref.removeprefix("refs/heads/")) == ref:
        return None

    def covers(rule: Rule) -> bool:
        if branch in defaults and rule.risk < Risk.L2:
            return branch in rule.branches
        return any(matches_pattern(branch, pattern) for pattern in rule.branches)

    matching = [found for layer in layers if (found := list(filter(covers, layer)))]
    forbidding = [rule for layer in matching for rule in layer if rule.risk is Risk.FORBIDDEN]
    return max([*forbidding, *matching[-1]], key=lambda rule: rule.risk) if matching else None
