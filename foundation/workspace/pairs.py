"""Options of the form KEY=VALUE."""

from collections.abc import Sequence

from foundation.workspace.errors import Invalid


def parse_pairs(pairs: Sequence[str], option: str) -> dict[str, list[str]]:
    found: dict[str, list[str]] = {}
    for pair in pairs:
        key, equals, value = pair.partition("=")
        if not (key and equals):
            # The value is not repeated: it may be a secret in the wrong place.
            raise Invalid(f"A value of {option} is not KEY=VALUE.", hint=f"Write {option} KEY=VALUE.")
        found.setdefault(key, []).append(value)
    return found


def last_values(pairs: Sequence[str], option: str) -> dict[str, str]:
    return {key: values[-1] for key, values in parse_pairs(pairs, option).items()}
