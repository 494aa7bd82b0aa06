"""Writes small transcripts in each host's own format, in the place where that host keeps them.

    session = ClaudeSession(folder).prompt("Fix it.").run("make", has_failed=True).write("a.py").reply("Fixed.")

Each step is stored at once. Each response of the model costs `INPUT` and `OUTPUT` tokens.
"""

import contextlib
import itertools
import json
import os
import re
import sqlite3
import uuid
from datetime import UTC, datetime, timedelta
from pathlib import Path

from foundation.workspace.host_records import HOSTS

INPUT, OUTPUT = 100, 10
START = datetime(2026, 5, 2, 9, tzinfo=UTC)


class Session:
    host = ""

    def __init__(self, folder, *, session=None, branch="main", start=START, is_subagent=False):
        self.folder, self.branch, self.is_subagent = Path(folder), branch, is_subagent
        self.id, self.now, self._numbers = session or str(uuid.uuid4()), start, itertools.count(1)
        self.file = self.locate()
        self.file.parent.mkdir(parents=True, exist_ok=True)
        self.begin()

    def begin(self):
        pass

    def make_key(self):
        return f"{self.id[:8]}-{next(self._numbers):06}"

    def tick(self):
        """Let a second pass, and return the time."""
        self.now += timedelta(seconds=1)
        return self.now.isoformat(timespec="milliseconds").replace("+00:00", "Z")

    def append(self, *lines):
        with self.file.open("a", encoding="utf-8") as file:
            file.writelines(f"{json.dumps(line)}\n" for line in lines)
        return self

    def build_event(self, **more):
        """Return what the host sends to the stop hook."""
        path = {"transcript_path": str(self.file)} if self.file.suffix == ".jsonl" else {}
        return {"session_id": self.id, "cwd": str(self.folder)} | path | more


class ClaudeSession(Session):
    host = "claude"

    def locate(self):
        folder = HOSTS["claude"].home / "projects" / re.sub(r"[^A-Za-z0-9]", "-", str(self.folder))
        return folder / (f"{self.id}/subagents/agent-a1.jsonl" if self.is_subagent else f"{self.id}.jsonl")

    def add(self, kind, **more):
        place = {"sessionId": self.id, "cwd": str(self.folder), "gitBranch": self.branch}
        line = {"type": kind, "uuid": self.make_key(), "timestamp": self.tick(), "isSidechain": self.is_subagent}
        return self.append(line | place | more)

    def prompt(self, text, **more):
        return self.add("user", message={"role": "user", "content": text}, **more)

    def inject(self, text):
        return self.add("attachment", attachment={"type": "hook_additional_context", "content": [text]})

    def compact(self, summary):
        return self.add("system", subtype="compact_boundary").prompt(summary, isCompactSummary=True)

    def respond(self, block):
        usage = {"input_tokens": INPUT - 50, "cache_read_input_tokens": 40, "cache_creation_input_tokens": 10}
        message = {"id": self.make_key(), "role": "assistant", "model": "m"}
        for one, output in (({"type": "thinking", "thinking": "Let me think."}, 1), (block, OUTPUT)):
            self.add("assistant", message=message | {"content": [one], "usage": usage | {"output_tokens": output}})
        return self

    def reply(self, text):
        return self.respond({"type": "text", "text": text})

    def call(self, name, given, output="Some output.", has_failed=False):
        key = self.make_key()
        self.respond({"type": "tool_use", "id": key, "name": name, "input": given})
        return self.prompt([{"type": "tool_result", "content": output, "is_error": has_failed, "tool_use_id": key}])

    def run(self, command, output="Some output.", has_failed=False):
        return self.call("Bash", {"command": command}, output, has_failed)

    def write(self, name):
        return self.call("Write", {"file_path": str(self.folder / name), "content": "x"})

    def use_tool(self, server, tool):
        return self.call(f"mcp__{server}__{tool}", {})


class CodexSession(Session):
    host = "codex"
    responses = 0

    def locate(self):
        return HOSTS["codex"].home / f"sessions/{self.now:%Y/%m/%d/rollout-%Y-%m-%dT%H-%M-%S}-{self.id}.jsonl"

    def begin(self):
        source = {"subagent": {"thread_spawn": {"depth": 1}}} if self.is_subagent else "cli"
        self.add("session_meta", id=self.id, cwd=str(self.folder), source=source, git={"branch": self.branch})

    def add(self, kind, **payload):
        return self.append({"timestamp": self.tick(), "type": kind, "payload": payload})

    def complete(self, kind, **item):
        return self.add("event_msg", type="item_completed", item={"type": kind, "id": self.make_key()} | item)

    def count_tokens(self):
        self.responses += 1
        last = {"input_tokens": INPUT, "output_tokens": OUTPUT}
        total = {name: count * self.responses for name, count in last.items()}
        for _ in range(2):
            self.add("event_msg", type="token_count", info={"total_token_usage": total, "last_token_usage": last})
        return self

    def prompt(self, text):
        self.add("turn_context", cwd=str(self.folder))
        return self.inject(text, "user").complete("UserMessage", content=[{"type": "text", "text": text}])

    def inject(self, text, role="developer"):
        return self.add("response_item", type="message", role=role, content=[{"type": "input_text", "text": text}])

    def compact(self, summary):
        return self.add("compacted", message=summary)

    def reply(self, text):
        return self.complete("AgentMessage", content=[{"type": "Text", "text": text}]).count_tokens()

    def call(self, name, given, output, item=None, **more):
        key = self.make_key()
        self.add("response_item", type="function_call", name=name, arguments=json.dumps(given), call_id=key, **more)
        if item:
            self.complete(item["type"], id=key, **item)
        return self.add("response_item", type="function_call_output", call_id=key, output=output).count_tokens()

    def run(self, command, output="Some output.", has_failed=False):
        item = {"type": "CommandExecution", "command": ["/bin/bash", "-lc", command], "cwd": self.folder.as_uri()}
        item |= {"aggregated_output": output, "exit_code": int(has_failed)}
        said = f"Wall time: 0.1 seconds\nProcess exited with code {int(has_failed)}\nOutput:\n{output}"
        return self.call("exec_command", {"cmd": command}, said, item)

    def write(self, name):
        patch = f"apply_patch <<'END'\n*** Begin Patch\n*** Add File: {name}\n+x\n*** End Patch\nEND"
        item = {"type": "FileChange", "changes": {str(self.folder / name): {"type": "add"}}, "status": "completed"}
        return self.call("exec_command", {"cmd": patch}, "Wall time: 0.1 seconds\nOutput:\nSuccess.", item)

    def use_tool(self, server, tool):
        item = {"type": "McpToolCall", "server": server, "tool": tool, "status": "completed"}
        return self.call(tool, {}, "Wall time: 0.1 seconds\nOutput:\n{}", item, namespace=f"mcp__{server}")


class GeminiSession(Session):
    host = "gemini"

    def locate(self):
        return HOSTS["gemini"].home / f"tmp/{self.folder.name}/chats/session-2026-05-02T09-00-{self.id[:8]}.jsonl"

    def begin(self):
        (self.file.parent.parent / ".project_root").write_text(str(self.folder), encoding="utf-8")
        self.append({"sessionId": self.id, "kind": "subagent" if self.is_subagent else "main"})
        self.add("user", [{"text": "<session_context>\nThis is the Gemini CLI.\n</session_context>"}])

    def add(self, kind, content, **more):
        self.last = {"id": self.make_key(), "timestamp": self.tick(), "type": kind, "content": content} | more
        return self.append(self.last, {"$set": {"lastUpdated": self.last["timestamp"]}})

    def prompt(self, text):
        return self.add("user", [{"text": text}])

    def inject(self, text):
        return self.prompt(f"<hook_context>{text}</hook_context>")

    def compact(self, summary):
        kept = [("user", f"<state_snapshot>{summary}</state_snapshot>"), ("gemini", "Got it."), ("user", "A copy.")]
        for kind, text in kept:
            self.append({"id": self.make_key(), "timestamp": self.tick(), "type": kind, "content": [{"text": text}]})
        return self.append({"$patch": {"removeIds": [self.last["id"]]}})

    def reply(self, text):
        tokens = {"input": INPUT, "cached": 40, "output": OUTPUT - 3, "thoughts": 3}
        return self.add("gemini", text, tokens=tokens, model="m")

    def call(self, name, given, output="Some output."):
        result = [{"functionResponse": {"name": name, "response": {"output": output}}}]
        call, message = {"id": self.make_key(), "name": name, "args": given}, self.reply("").last
        for state in ({"status": "scheduled"}, *[{"status": "success", "result": result}] * 2):
            self.append(message | {"toolCalls": [call | state]})
        return self.add("user", result)

    def run(self, command, output="Some output.", has_failed=False):
        ending = "Exit Code: 1\n" * has_failed + "Process Group PGID: 7"
        return self.call("run_shell_command", {"command": command}, f"Output: {output}\n{ending}")

    def write(self, name):
        return self.call("write_file", {"file_path": name, "content": "x"})

    def use_tool(self, server, tool):
        return self.call(f"mcp_{server}_{tool}", {})


class CopilotSession(Session):
    host = "copilot"

    def locate(self):
        return HOSTS["copilot"].home / "session-state" / self.id / "events.jsonl"

    def begin(self):
        if not self.is_subagent:  # Its lines go into the file of its parent, whose id it is given.
            self.add("session.start", sessionId=self.id, context={"cwd": str(self.folder), "branch": self.branch})

    def add(self, kind, **data):
        agent = {"agentId": "a1"} if self.is_subagent else {}
        return self.append({"type": kind, "data": data, "id": self.make_key(), "timestamp": self.tick()} | agent)

    def prompt(self, text):
        return self.add("user.message", content=text, transformedContent=f"<current_datetime/>{text}")

    def inject(self, text):
        return self.add("user.message", content=text, source="skill-notes")

    def compact(self, summary):
        return self.add("session.compaction_complete", summaryContent=summary)

    def reply(self, text):
        self.add("session.usage_record", usage={"inputTokens": INPUT, "outputTokens": OUTPUT, "cacheReadTokens": 40})
        return self.add("assistant.message", content=text)

    def call(self, name, given, output="Some output.", code=0, **more):
        key = self.make_key()
        self.reply("").add("tool.execution_start", toolCallId=key, toolName=name, arguments=given, **more)
        result = {"shellExecution": {"exitCode": code}, "success": True, "result": {"content": output}}
        return self.add("tool.execution_complete", toolCallId=key, **result)

    def run(self, command, output="Some output.", has_failed=False):
        return self.call("bash", {"command": command}, output, int(has_failed))

    def write(self, name):
        return self.call("create", {"path": str(self.folder / name), "file_text": "x"})

    def use_tool(self, server, tool):
        return self.call(f"{server}-{tool}", {}, mcpServerName=server, mcpToolName=tool)


class DatabaseSession(Session):
    def execute(self, statement, *values):
        with contextlib.closing(sqlite3.connect(self.file)) as database, database:
            database.execute("PRAGMA synchronous = OFF")
            database.execute(statement, values)
        return self

    def insert(self, table, **row):
        self.execute(f"CREATE TABLE IF NOT EXISTS {table} ({', '.join(row)})")
        return self.execute(f"INSERT INTO {table} VALUES ({', '.join('?' * len(row))})", *row.values())

    def count_milliseconds(self):
        self.tick()
        return int(self.now.timestamp() * 1000)


class OpenCodeSession(DatabaseSession):
    host = "opencode"

    def locate(self):
        return Path(os.environ["XDG_DATA_HOME"], "opencode/opencode.db")

    def begin(self):
        parent, times = "ses_parent" if self.is_subagent else None, {"time_created": 1, "time_updated": 1}
        self.insert("session", id=self.id, parent_id=parent, directory=str(self.folder), **times)

    def add(self, message, *parts):
        self.last, now = self.make_key(), self.count_milliseconds()
        data = json.dumps({"time": {"created": now, "completed": now}} | message)
        self.insert("message", id=self.last, session_id=self.id, time_created=now, time_updated=now, data=data)
        for part in parts:
            self.insert("part", id=self.make_key(), message_id=self.last, data=json.dumps(part))
        return self

    def prompt(self, text):
        return self.add({"role": "user"}, {"type": "text", "text": text})

    def inject(self, text):
        part = {"type": "text", "text": text, "synthetic": True}
        return self.insert("part", id=self.make_key(), message_id=self.last, data=json.dumps(part))

    def compact(self, summary):
        self.add({"role": "user"}, {"type": "compaction"})
        return self.add({"role": "assistant", "summary": True}, {"type": "text", "text": summary})

    def respond(self, part, **more):
        tokens = {"input": INPUT - 40, "output": OUTPUT - 3, "reasoning": 3, "cache": {"read": 40, "write": 0}}
        return self.add({"role": "assistant", "tokens": tokens} | more, {"type": "reasoning", "text": "Hm."}, part)

    def reply(self, text, **more):
        return self.respond({"type": "text", "text": text}, **more)

    def call(self, name, given, output="Some output.", **metadata):
        state = {"status": "completed", "input": given, "output": output, "metadata": metadata}
        return self.respond({"type": "tool", "tool": name, "callID": self.make_key(), "state": state})

    def run(self, command, output="Some output.", has_failed=False):
        return self.call("bash", {"command": command}, output, exit=int(has_failed))

    def write(self, name):
        return self.call("write", {"filePath": str(self.folder / name), "content": "x"})

    def use_tool(self, server, tool):
        return self.call(f"{server}_{tool}", {})


class OpenClawSession(DatabaseSession):
    host = "openclaw"

    def locate(self):
        return HOSTS["openclaw"].home / "agents/main/agent/openclaw-agent.sqlite"

    def begin(self):
        self._events, parent = itertools.count(), "agent:main:main" if self.is_subagent else None
        window = {"session_key": "agent:main:a", "spawned_by": parent, "created_at": 1, "transcript_updated_at": 1}
        self.insert("session_windows", session_id=self.id, **window)
        self.insert("transcript_rewrite_watermarks", session_id=self.id, generation="first")
        self.add("session", cwd=str(self.folder))

    def add(self, kind, pack=None, **more):
        """Store an event, which `pack` compresses if it is given."""
        text = json.dumps({"type": kind, "id": self.make_key(), "timestamp": self.tick()} | more)
        stored = {"event_json": None if pack else text, "event_zstd": pack and pack(text.encode())}
        row = {"session_id": self.id, "seq": next(self._events), "created_at": self.count_milliseconds()}
        return self.insert("transcript_events", **row, **stored, event_utf8_bytes=len(text))

    def prompt(self, text, **more):
        return self.add("message", message={"role": "user", "content": text} | more)

    def inject(self, text):
        return self.add("custom_message", content=text)

    def compact(self, summary):
        return self.add("compaction", summary=summary)

    def respond(self, block):
        usage = {"input": INPUT - 40, "cacheRead": 40, "output": OUTPUT}
        blocks = [{"type": "thinking", "thinking": "Hm."}, block]
        return self.add("message", message={"role": "assistant", "content": blocks, "usage": usage})

    def reply(self, text):
        return self.respond({"type": "text", "text": text})

    def call(self, name, given, output="Some output.", **details):
        key = self.make_key()
        self.respond({"type": "toolCall", "id": key, "name": name, "arguments": given})
        result = {"role": "toolResult", "toolCallId": key, "content": [{"type": "text", "text": output}]}
        return self.add("message", message=result | {"details": details, "isError": False})

    def run(self, command, output="Some output.", has_failed=False):
        return self.call("exec", {"command": command}, output, exitCode=int(has_failed))

    def write(self, name):
        return self.call("write", {"path": name, "content": "x"})

    def use_tool(self, server, tool):
        return self.call(f"{server}__{tool}", {})


_KINDS = (ClaudeSession, CodexSession, GeminiSession, CopilotSession, OpenCodeSession, OpenClawSession)
SESSIONS = {kind.host: kind for kind in _KINDS}
