"""Imports the hosts' global rules."""

import re
from pathlib import Path

from foundation.engine.set_aside import find_free_path
from foundation.formats.managed import OutsideBlock
from foundation.formats.markdown import parse_headings
from foundation.formats.models import to_list
from foundation.hosts.base import Host
from foundation.hosts.desired import ORIGINAL_RULES
from foundation.hosts.secrets import refuse_credentials
from foundation.lifecycle.import_hosts.references import ReferenceResolver, drop_generated_text
from foundation.lifecycle.import_hosts.work import ImportWork, shorten_home
from foundation.lifecycle.rule_merge import append_rules
from foundation.skills.front_matter import split_front_matter
from foundation.system.errors import Invalid
from foundation.system.json_types import Json
from foundation.system.paths import display_path, resolve_path

_PATH_KEYS = ("paths", "globs", "applyTo")
_EVERY_FILE = {"*", "**", "**/*"}


def import_rules(work: ImportWork, host: Host) -> None:
    for file in filter(None, [None if host.has_rules_per_agent else host.rules_file, *host.list_more_rules()]):
        with work.leaving_on_error(host, file):
            _import_file(work, host, file)


def _import_file(work: ImportWork, host: Host, file: Path) -> None:
    """Move a file's rules into GLOBAL, and keep the original."""
    root, changes, real = work.root, work.changes, resolve_path(file)
    if real.is_relative_to(root.path):
        return
    if file.is_dir():
        raise Invalid("It is a link to a folder, whose files something else looks after.", hint="")
    if str(real) in work.taken["rules"]:  # Two hosts may share one file through a link.
        work.take(host, "rules", None)
        return
    text = "".join(changes.read_section(real, OutsideBlock()) or ())
    if not text.strip():
        return
    fields, body = split_front_matter(text, file) if re.match(r"\s*---\s*\n(#.*\n)*[\w-]+:", text) else ({}, text)
    resolver = ReferenceResolver(root, file)
    rules = shorten_home(_add_condition(resolver.expand(drop_generated_text(body), file), fields))
    refuse_credentials(text, display_path(file))
    append_rules(root, changes, rules, host.title)
    for reference, reason in resolver.unresolved.items():
        work.leave(host, f"The reference {reference} in {display_path(file)}", reason)
    place = file.name if file == host.rules_file else file.relative_to(host.home)
    original = find_free_path(root.global_dir / ORIGINAL_RULES / host.name / place, changes)
    changes.write(original, text.encode())
    # GLOBAL gets every device's originals. This copy is the one that the host gets back.
    changes.write_private(
        find_free_path(work.machine.originals / host.name / place, changes), text.encode(), show=False
    )
    if file == host.rules_file:
        work.to_empty.append(file)
    else:
        changes.delete(resolve_path(file.parent) / file.name)
    kept = f"the original is {display_path(original)}"
    changes.add_note(f"The text of {display_path(file)} moves into GLOBAL_CONTEXT.md; {kept}")
    work.take(host, "rules", str(real))


def _add_condition(body: str, fields: Json) -> str:
    """Return rules under a heading that says when they hold, if their front matter limits that."""
    given = (str(value) for key in _PATH_KEYS for value in to_list(fields.get(key, ())))
    # A comma inside braces belongs to one pattern.
    patterns = [one.strip() for value in given for one in re.split(r",(?![^{]*\})", value) if one.strip()]
    if fields.get("alwaysApply") is True or _EVERY_FILE.intersection(patterns):
        return body
    if patterns:
        condition = f"Only for files that match {', '.join(f'`{pattern}`' for pattern in patterns)}"
    elif fields.get("alwaysApply") is not False:
        return body
    elif description := " ".join(str(fields.get("description", "")).split()):
        condition = f"Only where this applies: {description}"
    else:
        raise Invalid("It holds only when you name it, and global rules always hold.", hint="")
    lines = body.split("\n")
    for heading in reversed(parse_headings(body)):  # Its own headings must not end the condition.
        title = " ".join(heading.title.split())
        lines[heading.lines.start : heading.lines.stop] = [f"{'#' * min(heading.level + 2, 6)} {title}"]
    return f"## {condition}\n\n" + "\n".join(lines)
