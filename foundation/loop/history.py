"""`log`: reading the audit log."""

from itertools import islice

from foundation.loop.audit import AuditLog
from foundation.loop.outcome import Outcome
from foundation.loop.session import Session
from foundation.workspace.errors import Invalid
from foundation.workspace.root import named_root
from foundation.workspace.text import counted


def read_log(session: Session, limit: int) -> Outcome:
    """The latest entries first. The log belongs to the machine; naming a root narrows it to that root."""
    root = named_root(session.root_option, session.folder)
    entries = AuditLog(session.machine).newest_first()
    wanted = (entry for entry in entries if root is None or entry.get("root", str(root)) == str(root))
    return Outcome("ok", data=list(islice(wanted, limit)))


def read_run(run: str, session: Session) -> Outcome:
    if (entry := AuditLog(session.machine).find_run(run)) is None:
        raise Invalid(f"There is no run `{run}`.", hint="`foundation log` lists the runs.", code="not_found")
    return Outcome("ok", run=run, data=entry)


def verify_log(session: Session) -> Outcome:
    count = AuditLog(session.machine).verify()
    return Outcome(
        "ok", f"The audit log is intact: {counted(count, 'link')} in an unbroken chain.", data={"entries": count}
    )
