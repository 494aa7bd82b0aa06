"""Reads the text that the hosts' `apply_patch` tool takes."""

import re


def list_patched_files(patch: str) -> list[str]:
    """List the files that a patch adds, changes, deletes or moves to."""
    paths = re.findall(r"(?m)^\*\*\* (?:(?:Add|Update|Delete) File|Move to): (.+)$", patch) if "***" in patch else ()
    return [path.strip() for path in paths]
