"""One record for each agent host: where it keeps its files, how it marks its shells, and how its hooks talk.

The hooks load this module, so it is plain data. What we write into a host's files is in `hosts/NAME.py`.
"""

import os
from collections.abc import Iterable
from pathlib import Path
from typing import Literal, NamedTuple

from foundation.system.paths import get_config_home
from foundation.system.platforms.shells import POWERSHELL_IS_USUAL, get_login_shell

_PERMISSION = '"permissionDecision": "deny", "permissionDecisionReason": TEXT'
_QUESTION = _PERMISSION.replace("deny", "ask")
_DECISION = '{"decision": "deny", "reason": TEXT}'


class HostRecord(NamedTuple):
    """The facts about one host that the hooks and the policy need. File names are relative to the host's folder."""

    name: str
    title: str
    program: str
    hook_file_name: str
    markers: tuple[str, ...]  # Variables that it sets in its agent's shell.
    home_variable: str = ""  # Moves its folder, which is otherwise ~/.NAME.
    uses_config_home: bool = False  # Its folder is ~/.config/NAME instead.
    also_scans: tuple[str, ...] = ()  # Other hosts whose skills it loads too.
    cache_variables: tuple[str, ...] = ()  # These move the files that it must write in a worker's sandbox.
    rules_name: str = "AGENTS.md"  # Its file of global rules.
    rules_override: str = ""  # A file that it reads in place of that one.
    has_rules_per_agent: bool = False  # That file describes one agent, and lies in the agent's own folder.
    agents_without_rules: tuple[str, ...] = ()  # The types of subagent that do not get that file.
    instruction_files: tuple[str, ...] = ("AGENTS.md",)  # Those of a repository that it reads.
    reads_one_instruction_file: bool = False  # It reads only the first of them that is there.
    reads_above_repository: bool = False
    follows_imports: bool = False  # `@AGENTS.md` in one of them loads that file.
    # What can stop our hooks.
    trust_file_name: str = ""  # Set if it runs a hook only once the person's trust is stored there.
    settings_names: tuple[str, ...] = ()  # Other files that can switch hooks off.
    project_settings: tuple[str, ...] = ()  # The same, relative to a project's folder.
    off_switch: str = ""  # The setting that does so in a project. The guard denies writing it.
    # How to find the folder in which a session started.
    session_variables: tuple[str, ...] = ()  # These hold the session's id in its shells.
    folder_variable: str = ""  # Names that folder to its hooks.
    exports_folder: bool = False  # Its other child processes get that variable too.
    has_folder_per_call: bool = False  # Its tool events name the folder of that one call instead.
    transcripts: str = ""  # A pattern for a session's transcript, whose first line has the folder in `payload.cwd`.
    is_recorded: bool = True  # A module in `sessions/transcripts/` reads its sessions.
    # How its agent's shell gets the launchers: from the start hook, from the shell's start-up files, from a line that
    # the guard adds to a command, or from a plugin. With none of these, the agent is told to add that line.
    launchers: Literal["env file", "start-up files", "rewriting", "plugin", ""] = ""
    checks_paths: bool = False  # It asks the person about a command that names a file outside its folder.
    attended_variable: str = ""  # It is 1 if a person is at the host's terminal, and 0 if not.
    deny_rules: str = ""  # A pattern for the files with the person's own rules, in its folder or in a project's.
    has_forms: bool = False  # Our MCP server can ask the person there.
    strips_server_variables: bool = False  # An MCP server gets only those that its entry names.
    # What its hooks receive and answer. An answer is JSON in which TEXT stands for our message.
    shell_tools: tuple[str, ...] = ("bash",)
    # They start the shell that they are named after, the system's usual one, or one that the person chooses.
    shell: Literal["named", "usual", "chosen"] = "chosen"
    has_shell_per_call: bool = False  # An agent can choose another, which only the transcript tells.
    search_tools: tuple[str, ...] = ("grep", "glob")
    search_output: str = "files_with_matches"  # What a search of contents prints, unless it names an `output_mode`.
    mcp_naming: tuple[str, str] = ("mcp__", "__")  # What stands before an MCP tool's server, and before its own name.
    own_tools: tuple[str, ...] = ()  # Tools of its own whose names look like that.
    own_servers: tuple[str, ...] = ()  # The MCP servers that it comes with.
    event_key: str = ""  # Marks its events, if it also runs the hooks that were written for another host.
    denial: str = f'{{"hookSpecificOutput": {{"hookEventName": "PreToolUse", {_PERMISSION}}}}}'
    question: str = ""  # Makes it ask the person, and on a Yes run the tool with the arguments INPUT.
    rewrite: str = ""  # Makes it run the tool with the arguments INPUT.
    context: str = '{"hookSpecificOutput": {"hookEventName": EVENT, "additionalContext": TEXT}}'
    prompt_event: str = "UserPromptSubmit"  # The event under which it takes context for a prompt, if it takes any.
    needs_answer: bool = False  # It counts empty output as a failed hook.

    @property
    def home(self) -> Path:
        usual = get_config_home() / self.name if self.uses_config_home else Path.home() / f".{self.name}"
        return Path(os.environ.get(self.home_variable) or usual)

    @property
    def hook_file(self) -> Path:
        return self.home / self.hook_file_name

    @property
    def settings_files(self) -> list[Path]:
        return [self.home / name for name in self.settings_names]

    def list_languages(self, tool: str = "", chosen: str = "") -> tuple[Literal["sh", "powershell"], ...]:
        """List the languages that a script for one of its shell tools may be in, the likeliest first.

        `chosen` is the shell that the agent has asked for in place of the person's.
        """
        if tool.lower() == "powershell" or chosen in ("pwsh", "powershell"):
            return ("powershell",)
        if chosen in ("sh", "bash", "zsh"):
            return ("sh",)
        if self.shell == "chosen":
            if POWERSHELL_IS_USUAL or get_login_shell() == "pwsh":
                return ("powershell", "sh")
            return ("sh", "powershell") if chosen else ("sh",)
        return ("powershell",) if self.shell == "usual" and POWERSHELL_IS_USUAL else ("sh",)


_RECORDS = (
    HostRecord(
        "claude",
        "Claude Code",
        "claude",
        "settings.json",
        markers=("CLAUDECODE", "CLAUDE_CODE_SESSION_ID"),
        home_variable="CLAUDE_CONFIG_DIR",
        cache_variables=("CLAUDE_CODE_TMPDIR",),
        rules_name="CLAUDE.md",
        agents_without_rules=("Explore", "Plan"),
        instruction_files=("CLAUDE.md", "AGENTS.md"),
        reads_one_instruction_file=True,
        reads_above_repository=True,
        follows_imports=True,
        project_settings=(".claude/settings.json", ".claude/settings.local.json"),
        off_switch="disableAllHooks",
        session_variables=("CLAUDE_CODE_SESSION_ID",),
        folder_variable="CLAUDE_PROJECT_DIR",
        exports_folder=True,
        launchers="env file",
        attended_variable="CLAUDE_CODE_SESSION_ATTENDED",
        deny_rules="settings*.json",
        has_forms=True,
        shell_tools=("bash", "powershell"),
        shell="named",
        question=f'{{"hookSpecificOutput": {{"hookEventName": "PreToolUse", {_QUESTION}, "updatedInput": INPUT}}}}',
        rewrite='{"hookSpecificOutput": {"hookEventName": "PreToolUse", "updatedInput": INPUT}}',
    ),
    HostRecord(
        "codex",
        "Codex",
        "codex",
        "hooks.json",
        markers=("CODEX_THREAD_ID", "CODEX_SESSION_ID", "CODEX_CI", "CODEX_SANDBOX", "CODEX_SANDBOX_NETWORK_DISABLED"),
        home_variable="CODEX_HOME",
        cache_variables=("CODEX_SQLITE_HOME",),
        rules_override="AGENTS.override.md",
        trust_file_name="config.toml",
        session_variables=("CODEX_SESSION_ID", "CODEX_THREAD_ID"),
        has_folder_per_call=True,
        transcripts="sessions/*/*/*/rollout-*-{session}.jsonl",
        launchers="start-up files",
        deny_rules="rules/*.rules",
        has_forms=True,
        strips_server_variables=True,
        shell_tools=("bash", "shell", "shell_command", "exec_command", "local_shell"),
        has_shell_per_call=True,
    ),
    HostRecord(
        "gemini",
        "Gemini CLI",
        "gemini",
        "settings.json",
        markers=("GEMINI_CLI",),
        rules_name="GEMINI.md",
        instruction_files=("GEMINI.md", "AGENTS.md"),
        folder_variable="GEMINI_PROJECT_DIR",
        launchers="rewriting",
        shell_tools=("run_shell_command",),
        shell="usual",
        mcp_naming=("mcp_", "_"),
        rewrite='{"hookSpecificOutput": {"hookEventName": "BeforeTool", "tool_input": INPUT}}',
        search_tools=("glob", "grep_search", "search_file_content", "read_many_files"),
        search_output="content",
        prompt_event="BeforeAgent",
        denial=_DECISION,
    ),
    HostRecord(
        "opencode",
        "OpenCode",
        "opencode",
        "plugins/foundation.js",
        markers=("OPENCODE", "OPENCODE_PID"),
        uses_config_home=True,
        also_scans=("claude",),
        instruction_files=("AGENTS.md", "CLAUDE.md"),
        reads_one_instruction_file=True,
        launchers="plugin",
        search_output="content",
        mcp_naming=("", "_"),
        own_tools=("apply_patch", "plan_enter", "plan_exit"),
        denial=_DECISION,
    ),
    HostRecord(
        "openclaw",
        "OpenClaw",
        "openclaw",
        "openclaw.json",
        markers=("OPENCLAW_SHELL",),
        home_variable="OPENCLAW_STATE_DIR",
        has_rules_per_agent=True,
        launchers="rewriting",
        shell_tools=("exec",),
        shell="usual",
        mcp_naming=("", "__"),
        rewrite='{"params": INPUT}',
        denial=_DECISION,
    ),
    HostRecord(
        "cursor",
        "Cursor",
        "cursor-agent",
        "hooks.json",
        markers=("CURSOR_AGENT",),
        also_scans=("claude", "codex"),
        rules_name="",  # It keeps global rules in the account, so ours reach it only through the start hook.
        is_recorded=False,
        shell_tools=("shell",),
        event_key="cursor_version",
        denial='{"permission": "deny", "agent_message": TEXT, "user_message": TEXT}',
        context='{"additional_context": TEXT}',
        prompt_event="",
        needs_answer=True,
    ),
    HostRecord(
        "copilot",
        "Copilot CLI",
        "copilot",
        "hooks/foundation.json",
        markers=("COPILOT_CLI",),
        home_variable="COPILOT_HOME",
        rules_name="copilot-instructions.md",
        instruction_files=("AGENTS.md", "CLAUDE.md", "GEMINI.md"),
        settings_names=("settings.json", "config.json"),
        folder_variable="COPILOT_PROJECT_DIR",
        launchers="rewriting",
        checks_paths=True,
        shell_tools=("bash", "powershell"),
        shell="named",
        search_tools=("grep", "rg", "glob"),
        mcp_naming=("", "-"),
        own_servers=("github-mcp-server",),
        rewrite='{"modifiedArgs": INPUT}',
        denial=f"{{{_PERMISSION}}}",
        context='{"additionalContext": TEXT}',
    ),
)
HOSTS = {host.name: host for host in _RECORDS}
FOLDER_VARIABLES = tuple(host.folder_variable for host in _RECORDS if host.exports_folder)


def resolve_host_name(name: str) -> str | None:
    """Return a host's short name, such as `claude` for `Claude Code` or `claude-code`, or None if it is unknown."""
    short = name.lower().replace(" ", "-").removesuffix("-cli")
    return next((host.name for host in _RECORDS if short in (host.name, host.title.lower().replace(" ", "-"))), None)


def list_hook_files() -> list[Path]:
    """List the files that hold our hooks, or the person's trust in them, for every host."""
    trust_files = [host.home / host.trust_file_name for host in _RECORDS if host.trust_file_name]
    return [*(host.hook_file for host in _RECORDS), *trust_files]


def list_project_settings(folder: Path) -> list[Path]:
    """List the files in a project's folder that could switch a host's hooks off."""
    return [folder / name for host in _RECORDS for name in host.project_settings]


def list_shared_skill_folders() -> list[Path]:
    """List the folders from which more than one host loads skills."""
    scanned = dict.fromkeys(name for host in _RECORDS for name in host.also_scans)
    return [*(HOSTS[name].home / "skills" for name in scanned), Path.home() / ".agents/skills"]


def find_disabled_host(text: str, paths: Iterable[str]) -> HostRecord | None:
    """Return the host whose hooks could be switched off by writing `text` to one of `paths`."""
    settings = [path for path in paths if "settings" in path]
    hosts = (host for host in _RECORDS if host.off_switch and host.off_switch in text)
    return next((host for host in hosts if any(f".{host.name}" in path for path in settings)), None)


def get_claude_state_file() -> Path:
    """Return Claude Code's `.claude.json`, which lies beside its folder unless a variable has moved that."""
    claude = HOSTS["claude"]
    return (claude.home if os.environ.get(claude.home_variable) else Path.home()) / ".claude.json"
