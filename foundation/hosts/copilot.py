"""GitHub Copilot CLI."""

import json
from collections.abc import Iterator, Sequence
from pathlib import Path
from typing import ClassVar

from foundation.hosts.base import Host
from foundation.hosts.command_formats import SkillCommands
from foundation.hosts.desired import HOOK_TIMEOUT, DesiredEntry, HostInputs, get_list, get_setting
from foundation.hosts.server_entries import format_reference, list_servers
from foundation.hosts.server_limits import ToolRule, convert_tool_lists
from foundation.hosts.server_options import Option
from foundation.hosts.subagent_formats import CopilotSubagents
from foundation.system.json_types import Json
from foundation.system.platforms.hook_lines import HOOK_SHELLS
from foundation.workspace.host_records import HOSTS
from foundation.workspace.settings import SkillUse


class Copilot(Host):
    can_block_on_failure = False
    server_file_name = "mcp-config.json"
    server_types = (("local", "stdio", None), ("http",))
    known_server_keys = ("tools",)
    tool_limits = ("enabled_tools",)
    has_cwd = False
    server_options = (Option("tool_timeout", "timeout", "milliseconds"), Option("oauth.client_id", "oauthClientId"))
    more_rules = "instructions/**/*.instructions.md"
    prompt_formats = (SkillCommands("copilot"), CopilotSubagents("copilot"))
    unkept_settings = ("disableAllHooks", "trustedFolders", "trusted_folders")
    left_files: ClassVar = {"config.json": "It holds this machine's sign-in and trusted folders."}

    @property
    def own_settings_files(self) -> list[Path]:
        hooks = sorted(file for file in self.home.glob("hooks/*.json") if file != self.hook_file)
        return [self.home / "settings.json", *hooks]

    def list_entries(self, inputs: HostInputs) -> Iterator[DesiredEntry]:
        events = {"sessionStart": "start", "userPromptSubmitted": "prompt", "preToolUse": "tool"}
        events |= {"agentStop": "stop", "sessionEnd": "stop"}
        hooks = {}
        for name, event in events.items():
            lines = {shell: self.build_hook_command(inputs, event, shell) for shell in HOOK_SHELLS}
            hooks[name] = [{"type": "command", **lines, "timeoutSec": HOOK_TIMEOUT}]
        text = json.dumps({"version": 1, "hooks": hooks}, indent=2) + "\n"
        yield DesiredEntry(self.hook_file, text, is_marked=True, is_hook=True)
        for name, server in list_servers(self, inputs):
            # Copilot passes a server only the variables that its entry names.
            entry = {"env": {variable: format_reference(variable) for variable in server.get("needs", ())}} | server
            entry |= {"type": "http" if "url" in server else "local", "tools": server.get("enabled_tools", ["*"])}
            yield self.build_server(name, entry, "type command args env url headers tools")

    def read_skill_use(self, name: str, folder: Path) -> SkillUse:
        return "off" if any(name in get_list(file, "disabledSkills") for file in self.settings_files) else "on"

    def find_off_switches(self, folders: Sequence[Path]) -> Iterator[tuple[Path, str]]:
        switch = "disableAllHooks"
        return ((file, switch) for file in self.settings_files if get_setting(file, switch) is True)

    def list_tool_rules(self, name: str, entry: Json) -> Iterator[ToolRule]:
        yield from convert_tool_lists(entry.get("tools"), None)
        if any(name in get_list(file, "disabledMcpServers") for file in self.settings_files):
            yield ToolRule("deny")


HOST = Copilot(*HOSTS["copilot"])
