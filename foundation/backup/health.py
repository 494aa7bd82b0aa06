"""What this machine last saw at each target, which may be out of date. `status` reads it, so it imports little."""

from dataclasses import asdict, dataclass, field
from datetime import datetime, timedelta
from typing import TYPE_CHECKING, NamedTuple

from foundation.backup.ledger import Ledger
from foundation.backup.places import format_place
from foundation.system import clock
from foundation.system.disk import read_json, write_json
from foundation.system.json_types import Json
from foundation.workspace.machine import Machine
from foundation.workspace.root import Root

if TYPE_CHECKING:
    from foundation.backup.retention import SnapshotName
    from foundation.workspace.settings import Target

_OLD_DAYS = 7
_WARNING_DAYS = 30  # After that, what vanished is still kept, but only `backup list` shows it.


class TargetLocation(NamedTuple):
    """The part of a target's settings that `status` needs."""

    place: str
    off_site: bool


# No real target has this place, as it would be inside the root.
_ELSEWHERE = TargetLocation("restored from elsewhere", off_site=False)


@dataclass
class Record:
    """What this machine last saw at one target."""

    snapshot: str | None = None  # Its last good copy.
    at: str | None = None  # When the root was last as that copy has it.
    error: str | None = None  # Why the last backup to it failed.
    verify_error: str | None = None  # Why it could not be checked.
    bad: dict[str, str] = field(default_factory=dict)  # The snapshots whose copy is "damaged" or "missing".
    held: list[str] = field(default_factory=list)  # This device's snapshots that it should have.
    fingerprint: str = ""  # Of what the last good copy holds.
    signed_since: str = ""  # The first signed snapshot that this device wrote there.
    checked_to: str = ""  # Where the checks in rotation have got to.
    mount_point: str = ""  # Of the disk that a folder was on when it was declared, or got its last good copy.

    def describe(self) -> Json:
        known = {key: getattr(self, key) for key in ("snapshot", "at", "error", "verify_error", "bad")}
        return {key: value for key, value in known.items() if value}

    def add_good_copy(self, snapshot: str, at: str, fingerprint: str) -> None:
        """Record a signed copy that was just read back."""
        self.snapshot, self.at, self.fingerprint, self.verify_error = snapshot, at, fingerprint, None
        self.held, self.signed_since = sorted({*self.held, snapshot}), self.signed_since or snapshot
        self.bad.pop(snapshot, None)

    def drop_copies(self, gone: set[str]) -> None:
        """Stop expecting these snapshots at the target."""
        self.held = [one for one in self.held if one not in gone]
        self.bad = {one: state for one, state in self.bad.items() if one not in gone}

    @property
    def is_in_doubt(self) -> bool:
        """Whether the target could not be checked, or its latest copy is bad."""
        return bool(self.verify_error) or any(own >= (self.snapshot or "") for own in self.bad)


def read_records(root: Root, machine: Machine) -> Json:
    """Return each target's stored record, by its place."""
    return dict((read_json(machine.state / "backups.json") or {}).get(str(root.path), {}))


def format_source(target: "Target | TargetLocation", root: Root) -> str:
    """Return a target's place as a person would type it after `foundation restore`."""
    return format_place(target.place, root.path)


def list_loss_warnings(ledger: Ledger, root: Root, target: "Target | TargetLocation") -> list[str]:
    """Return warnings for what vanished recently, and for the files that the last backup could not read."""
    recent = (clock.now() - timedelta(days=_WARNING_DAYS)).strftime("%Y%m%d")
    losses = [loss for loss in ledger.vanished if loss.since >= recent and not loss.is_back(root)]
    warnings = [loss.format_warning(root, format_source(target, root)) for loss in losses]
    if ledger.skipped:
        warnings.append(f"The last backup could not read {join_first_five(ledger.skipped)}, so no new copy was made.")
    return [*warnings, *ledger.list_work_warnings()]


def join_first_five(names: list[str]) -> str:
    return ", ".join(names[:5]) + f" and {len(names) - 5} more" * (len(names) > 5)


def load_record(root: Root, machine: Machine, target: "Target | TargetLocation") -> Record:
    return Record(**read_records(root, machine).get(target.place, {}))


def save_record(root: Root, machine: Machine, target: "Target | TargetLocation", record: Record) -> None:
    with machine.hold_lock():
        file = machine.state / "backups.json"
        roots = read_json(file) or {}
        roots.setdefault(str(root.path), {})[target.place] = {key: one for key, one in asdict(record).items() if one}
        write_json(file, roots)


def record_restore(root: Root, machine: Machine, target: "Target | None", snapshot: "SnapshotName") -> None:
    """Record a restored snapshot as a good backup. `target` is None if it came from an undeclared place."""
    record = load_record(root, machine, origin := target or _ELSEWHERE)
    if (record.snapshot or "") < snapshot.id:
        record.snapshot, record.at, record.fingerprint = snapshot.id, snapshot.at, ""
        save_record(root, machine, origin, record)


def summarize_backups(targets: dict[str, TargetLocation], root: Root, machine: Machine) -> tuple[Json, list[str]]:
    """Return the backup summary and warnings for `status`. The root and each latest good copy count as copies."""
    seen = {name: load_record(root, machine, target) for name, target in targets.items()}
    good = [one for one in (*seen.values(), load_record(root, machine, _ELSEWHERE)) if one.snapshot]
    latest = max(good, key=lambda one: (one.snapshot, one.at), default=Record())
    current = {name: one for name, one in seen.items() if one.snapshot and one.snapshot == latest.snapshot}
    holders = [name for name, one in current.items() if not one.is_in_doubt]
    copies, off_site = 1 + len(holders), any(targets[name].off_site for name in holders)
    data: Json = {"targets": list(targets), "copies": copies, "off_site": off_site}
    data["three_copies_one_off_site"] = copies >= 3 and off_site
    bad = [(name, own, state) for name, one in seen.items() for own, state in sorted(one.bad.items())]
    data["bad_copies"] = [{"target": name, "snapshot": own, "status": state} for name, own, state in bad]
    data["unchecked"] = [name for name, one in seen.items() if one.verify_error]
    warnings = [warning for name, one in seen.items() for warning in _list_target_warnings(name, one)]
    if targets:
        warnings += list_loss_warnings(Ledger.load(root, machine), root, targets[(holders or list(targets))[0]])
    if latest.at:
        age = clock.now() - datetime.fromisoformat(latest.at)
        data |= {"last_good": latest.at, "age_seconds": max(0, int(age.total_seconds()))}
        warnings += [f"The last good backup is {age.days} days old."] if age.days > _OLD_DAYS else []
    return data, warnings


def _list_target_warnings(name: str, record: Record) -> list[str]:
    again = "`foundation backup create` tries again."
    warnings = [f"The last backup to {name} failed. {record.error} {again}"] if record.error else []
    if record.verify_error and record.verify_error != record.error:
        warnings.append(f"The copies at {name} could not be checked. {record.verify_error}")
    if record.bad:
        found = join_first_five([f"{own} is {state}" for own, state in sorted(record.bad.items(), reverse=True)])
        cure = "`foundation backup verify` repairs it from a healthy copy, or says what to do if there is none"
        warnings.append(f"At {name}, {found}. {cure}.")
    return warnings
