"""What each command is and may do, as plain data that the hooks can load.

The policy's rules for `foundation`, a worker's allowed commands, the MCP tools' hints, the headings of `--help` and the
operations behind saved plans all come from this table. A command's arguments and help are in the module that it names.
"""

from typing import Literal, NamedTuple

HEADINGS = DAILY, APPROVALS, MANAGE, SET_UP, BACKUP, FOR_PROGRAMS = (
    "Daily",
    "Approvals",
    "Manage",
    "Set up",
    "Backup",
    "Called by programs",
)


class Command(NamedTuple):
    """One command's traits."""

    effect: Literal["reads", "changes", "needs the person", "answers a host", "prints a secret"]
    operations: str = ""  # The classes that plan for it, as `module:Class`, separated by spaces.
    heading: str | None = None  # Where `foundation --help` lists it. A subcommand or a hidden command has none.
    for_workers: bool = False  # Whether a task's worker may use it. All others reach beyond any one task.
    changing_options: tuple[str, ...] = ()  # With one of these, a command that otherwise reads changes something.


# The commands that only hold subcommands, each with its heading and its help.
GROUPS = {
    "grant": (APPROVALS, "List and revoke standing permissions."),
    "policy": (APPROVALS, "See how commands are rated."),
    "checkpoint": (DAILY, "See what agents changed in a folder, and undo it."),
    "routine": (DAILY, "Repeat reminders and skills, and see what is to come."),
    "project": (MANAGE, "Add, link, route and show projects."),
    "profile": (MANAGE, "Add, check and remove accounts."),
    "secret": (MANAGE, "Keep a profile's secrets in the system's keyring."),
    "skill": (MANAGE, "Write, add, check and trust skills."),
    "memory": (MANAGE, "Remember, search and forget."),
    "session": (MANAGE, "Read, search and forget the records of agents' sessions."),
    "task": (MANAGE, "Give work to other agents, with less authority, and check the result."),
    "host": (MANAGE, "Connect agent hosts, and check them."),
    "connector": (MANAGE, "See what a contract's `call` steps can do."),
    "notify": (SET_UP, "Try the notifications to your desktop and phone."),
    "backup": (BACKUP, "Make and check encrypted backups, and get files back."),
    "backup target": (None, "Declare where backups go."),
}

_BY_MODULE = {
    "commands.root": {
        "status": Command("reads", heading=DAILY, for_workers=True),
        "context": Command("reads", heading=DAILY, for_workers=True),
        "install": Command("changes", "lifecycle.install:Install", SET_UP),
        "import": Command("changes", "lifecycle.import_hosts:Import lifecycle.import_paf.operation:Adopt", SET_UP),
        "update": Command("changes", "lifecycle.update.operation:Update", SET_UP),
        "doctor": Command("reads", "doctor.repair:Repair", SET_UP, changing_options=("--fix",)),
        "notify test": Command("needs the person"),
        "uninstall": Command("changes", "lifecycle.uninstall:Uninstall", SET_UP),
    },
    "commands.skill": {
        "run": Command("changes", "skills.run:RunSkill", DAILY, for_workers=True),
        "skill list": Command("reads", for_workers=True),
        "skill show": Command("reads", for_workers=True),
        "skill new": Command("changes", "skills.new:NewSkill"),
        "skill add": Command("changes", "skills.install:AddSkills"),
        "skill update": Command("changes", "skills.install:UpdateSkills"),
        "skill remove": Command("changes", "skills.install:RemoveSkill"),
        "skill promote": Command("changes", "skills.promote:PromoteRun sessions.promote:PromoteSession"),
        "skill check": Command("reads"),
        "skill trust": Command("needs the person", "skills.trust:TrustSkill"),
        "skill schema": Command("reads", for_workers=True),
        "connector list": Command("reads", for_workers=True),
    },
    "commands.profile": {
        "exec": Command(
            "changes", "engine.exec:Exec gate.script:RunScript gate.tool_call:AllowToolCall", DAILY, for_workers=True
        ),
        "launchers": Command("changes", "identity.launchers:SetLaunchers", SET_UP),
        "git-credential": Command("prints a secret", for_workers=True),
        "profile add": Command("changes", "identity.operations:AddProfile"),
        "profile list": Command("reads"),
        "profile show": Command("reads"),
        "profile login": Command("needs the person", "identity.oauth.login:LogIn"),
        "profile verify": Command("reads"),
        "profile route": Command("changes", "identity.route_operations:RouteProfile"),
        "profile default": Command("changes", "identity.route_operations:SetDefault"),
        "profile remove": Command("changes", "identity.operations:RemoveProfile"),
        "secret set": Command("needs the person", "identity.secret_operations:SetSecret"),
        "secret remove": Command("needs the person", "identity.secret_operations:RemoveSecret"),
    },
    "commands.plan": {
        "log": Command("reads", heading=DAILY, for_workers=True),
        "rollback": Command("changes", "engine.rollback:Rollback", DAILY, for_workers=True),
        "approve": Command("needs the person", heading=APPROVALS),
        "deny": Command("changes", heading=APPROVALS),
        "apply": Command("changes", heading=APPROVALS, for_workers=True),
        "passphrase": Command("needs the person", heading=APPROVALS),
        "grant list": Command("reads"),
        "grant revoke": Command("changes"),
        "policy explain": Command("reads", for_workers=True),
    },
    "commands.checkpoint": {
        "checkpoint list": Command("reads"),
        "checkpoint show": Command("reads"),
        "checkpoint restore": Command("changes", "checkpoints.restore:RestoreCheckpoint"),
    },
    "commands.routine": {
        "remind": Command("changes", heading=DAILY),
        "routine add": Command("changes", "routines.operations:AddRoutine"),
        "routine list": Command("reads"),
        "routine show": Command("reads"),
        "routine remove": Command("changes", "routines.remove:RemoveRoutine"),
        "routine run": Command("changes"),
        "routine adopt": Command("changes", "routines.adopt:AdoptRoutines"),
        "routine calendar": Command("changes", "routines.operations:SetCalendarReminders"),
    },
    "commands.project": {
        "project add": Command("changes", "projects.operations:AddProject"),
        "project scan": Command("changes", "scan.operation:ApplyScan"),
        "project list": Command("reads"),
        "project show": Command("reads"),
        "project link": Command("changes", "projects.operations:LinkProject"),
        "project route": Command("changes", "identity.route_operations:RouteProject"),
        "project setup": Command("changes", "projects.setup:SetSetup"),
        "project archive": Command("changes", "projects.operations:ArchiveProject"),
    },
    "commands.memory": {
        "memory add": Command("changes", for_workers=True),
        "memory set": Command("changes", for_workers=True),
        "memory get": Command("reads", for_workers=True),
        "memory search": Command("reads", for_workers=True),
        "memory list": Command("reads", for_workers=True),
        "memory forget": Command("changes", "memory.forget:Forget"),
        "memory import": Command("changes", "memory.importer:ImportMemory"),
        "memory mount": Command("changes", "memory.mount:MountFolder"),
        "memory remote": Command("changes", "sync.set_remote:SetRemote"),
        "memory link": Command("changes", for_workers=True),
        "memory related": Command("reads", for_workers=True),
        "memory consolidate": Command("changes", "memory.consolidate:Consolidate"),
        "memory review": Command("reads", changing_options=("--accept", "--drop")),
        "memory stats": Command("reads", for_workers=True),
        "memory eval": Command("reads"),
        "memory index": Command("changes"),
    },
    "commands.session": {
        "session list": Command("reads"),
        "session show": Command("reads"),
        "session search": Command("reads"),
        "session import": Command("changes", "sessions.importer:ImportSessions"),
        "session forget": Command("changes", "sessions.forget:ForgetSession"),
    },
    "commands.task": {
        "task assign": Command("changes", "tasks.assign:AssignTask", for_workers=True),
        "task start": Command("changes", "tasks.start:StartTasks", for_workers=True),
        "task list": Command("reads", for_workers=True),
        "task show": Command("reads", for_workers=True),
        "task report": Command("changes", for_workers=True),
        "task accept": Command("changes", "tasks.accept:AcceptTask", for_workers=True),
        "task revoke": Command("changes", for_workers=True),
    },
    "commands.host": {
        "host list": Command("reads"),
        "host connect": Command("changes", "hosts.operations:ConnectHosts"),
        "host disconnect": Command("changes"),
        "host check": Command("reads"),
        "mcp-launch": Command("prints a secret"),
    },
    "commands.backup": {
        "backup init": Command("needs the person", "backup.init:InitBackup"),
        "backup create": Command("changes", "backup.create:CreateBackup"),
        "backup list": Command("reads"),
        "backup show": Command("reads"),
        "backup restore": Command("changes", "backup.browse.restore:RestorePaths"),
        "backup verify": Command("changes", "backup.verify:VerifyBackups"),
        "backup release": Command("changes", "backup.release:ReleaseVanished"),
        "backup target add": Command("changes", "backup.targets:AddTarget"),
        "backup target list": Command("reads"),
        "backup target remove": Command("changes", "backup.targets:RemoveTarget"),
        "restore": Command("changes", "lifecycle.restore.operation:Restore", BACKUP),
        "sync": Command("changes", "sync.operation:Sync", BACKUP),
        "schedule": Command("changes", "schedule.operation:Schedule", BACKUP),
        "nightly": Command("changes", heading=FOR_PROGRAMS),
    },
    "cli.interface_commands": {
        "chat": Command("changes", heading=DAILY),
        "ui": Command("needs the person", heading=APPROVALS),
        "completion": Command("reads", heading=SET_UP, for_workers=True),
        "hook": Command("answers a host", heading=FOR_PROGRAMS, for_workers=True),
        "mcp": Command("changes", heading=FOR_PROGRAMS, for_workers=True),
    },
}

COMMANDS = {name: command for commands in _BY_MODULE.values() for name, command in commands.items()}
MODULES = {name: module for module, commands in _BY_MODULE.items() for name in commands}

# The tools of our MCP server, by which the guard tells them from those of a server such as `foundation_db`.
MCP_TOOLS = {
    "context", "exec", "plan_apply", "remind", "status",
    "memory_add", "memory_consolidate", "memory_eval", "memory_forget", "memory_get", "memory_import", "memory_link",
    "memory_mount", "memory_related", "memory_review", "memory_search", "memory_set", "memory_stats",
    "routine_add", "routine_list", "routine_remove",
    "session_forget", "session_list", "session_search", "session_show",
    "skill_list", "skill_run",
    "task_accept", "task_assign", "task_list", "task_report", "task_revoke", "task_start",
}  # fmt: skip


def find_command(words: str) -> str | None:
    """Return the name of the command that `words` begin with, such as `doctor` for `doctor --fix`."""
    return next((name for name in COMMANDS if f"{words} ".startswith(f"{name} ")), None)
