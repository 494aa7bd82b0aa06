"""What a task may do. A sub-task's limits always lie within its parent's."""

from pathlib import Path
from typing import NamedTuple

from foundation.gate.risk import Risk

MOST_DEPTH = 3
MOST_AT_ONCE = 8  # Live tasks under one parent, or at the top of one project.

_NAMED = {
    "skills": "run the skill",
    "profiles": "use the profile",
    "reads": "read the namespace",
    "writes": "write the namespace",
    "grants": "use the grant",
}


class Limits(NamedTuple):
    folders: tuple[str, ...]  # Where it may change files, as the person has them. Its worktree stands in for them.
    skills: tuple[str, ...]
    profiles: tuple[str, ...]
    reads: tuple[str, ...]
    writes: tuple[str, ...]
    grants: tuple[str, ...]
    forbidden: tuple[str, ...]
    max_risk: Risk
    expires: str

    def excess_over(self, ceiling: "Limits") -> str | None:
        """Something that these limits allow and `ceiling` does not."""
        found = [
            *([f"take the risk {self.max_risk.label}"] if self.max_risk > ceiling.max_risk else []),
            *(f"change {one}" for one in self.folders if not any(map(Path(one).is_relative_to, ceiling.folders))),
            *(
                f"{verb} {name}"
                for kind, verb in _NAMED.items()
                for name in getattr(self, kind)
                if name not in getattr(ceiling, kind)
            ),
            *(f"do what is forbidden as `{one}`" for one in ceiling.forbidden if one not in self.forbidden),
            *([f"go on after {ceiling.expires}"] if self.expires > ceiling.expires else []),
        ]
        return found[0] if found else None
