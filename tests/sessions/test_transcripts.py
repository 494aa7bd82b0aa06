"""Each host's transcripts are read into the same turns, at once or in pieces."""

import json
import threading
import time
import tracemalloc
from dataclasses import replace

import pytest
import zstandard

from foundation.gate.shell_lines import build_prefixes, build_yes_line
from foundation.sessions.transcripts import find_transcript, large_json, list_transcripts, read_turns
from foundation.workspace.machine import Machine
from tests.support.transcripts import (
    INPUT,
    OUTPUT,
    SESSIONS,
    ClaudeSession,
    CodexSession,
    CopilotSession,
    GeminiSession,
    OpenClawSession,
    OpenCodeSession,
)

in_files = pytest.mark.parametrize("host", ["claude", "codex", "gemini", "copilot"])


@pytest.fixture(params=SESSIONS)
def host(request):
    return request.param


@pytest.fixture
def session(host, home):
    return SESSIONS[host](home / "shop")


def read(session, cursor=None):
    return list(read_turns(find_transcript(session.host, session.build_event()), {} if cursor is None else cursor))


def list_words(turns):
    return [(turn.prompt, turn.reply) for turn in turns]


def hold_conversation(session):
    """Hold two turns, and yield after each step."""
    yield session.prompt("修好 the build.").inject("A recalled entry.")
    yield session.reply("I will look.")
    yield session.run("make", has_failed=True)
    yield session.write("Makefile")
    yield session.run("make")
    yield session.reply("It builds.")
    yield session.compact("A summary.")
    yield session.prompt("Remember that.")
    yield session.use_tool("foundation", "memory_add")
    yield session.reply("I have.")


def join_pieces(pieces):
    turns = {}
    for piece in pieces:
        if old := turns.get(piece.key):
            assert (piece.prompt, piece.at) == ("", old.at)
            lists = {name: getattr(old, name) + getattr(piece, name) for name in ("commands", "files", "tools")}
            turns[piece.key] = replace(piece, prompt=old.prompt, reply=piece.reply or old.reply, **lists)
        else:
            turns[piece.key] = piece
    return list(turns.values())


def test_a_turn_holds_the_words_commands_files_tools_and_tokens(session):
    list(hold_conversation(session))
    first, second = turns = read(session)
    folder = str(session.folder)
    assert list_words(turns) == [("修好 the build.", "It builds."), ("Remember that.", "I have.")]
    assert [call[1:4] for call in first.commands] == [("make", folder, True), ("make", folder, False)]
    assert (first.files, first.tools) == ([str(session.folder / "Makefile")], [])
    assert (second.commands, second.files, second.tools) == ([], [], ["mcp__foundation__memory_add"])
    assert [(turn.input_tokens, turn.output_tokens) for turn in turns] == [(n * INPUT, n * OUTPUT) for n in (5, 7)]
    assert (first.folder, first.branch) == (folder, "main" if session.host in ("claude", "codex", "copilot") else "")
    assert "2026-05-02T09:00:00+00:00" < first.at < first.ended < second.at < second.ended < "2026-05-02T09:05"


def test_reading_after_each_step_gives_the_same_turns(session):
    cursor = {}
    pieces = [turn for _ in hold_conversation(session) for turn in read(session, cursor)]
    assert join_pieces(pieces) == read(session)
    assert read(session, cursor) == []


@in_files
def test_a_file_can_be_read_wherever_its_writing_has_stopped_and_the_cursor_holds_no_text(session):
    list(hold_conversation(session))
    (transcript,), whole, data = list_transcripts(session.host), read(session), session.file.read_bytes()
    stored, pieces = "{}", []
    for size in [*range(0, len(data), 61), len(data)]:
        session.file.write_bytes(data[:size])
        pieces += read_turns(transcript, cursor := json.loads(stored))
        stored = json.dumps(cursor, sort_keys=True)
        assert not any(word in stored for word in ("build", "make", "Makefile", "memory_add", "output"))
    assert join_pieces(pieces) == whole


def test_the_cursor_is_right_for_each_turn_that_was_yielded(session):
    list(hold_conversation(session))
    (transcript,), cursor = list_transcripts(session.host), {}
    first = next(read_turns(transcript, cursor))
    assert [first, *read(session, json.loads(json.dumps(cursor)))] == read(session)


@in_files
def test_reading_on_does_not_look_at_what_was_read(session):
    read(session.prompt("One.").run("make", "x" * 50_000).reply("Done."), cursor := {})
    with session.file.open("r+b") as file:
        file.seek(5_000)
        file.write(b"\n" * 40_000)
    assert list_words(read(session.prompt("Two.").reply("Again."), cursor)) == [("Two.", "Again.")]


@in_files
def test_damaged_and_unknown_lines_are_skipped(session):
    session.prompt("One \ud83d.")
    with session.file.open("ab") as file:
        file.write(b'{"type": "user", "mess\n\xff\x00\n\n[1]\n' + b"[" * 100_000 + b"\n")
    kinds = ("user", "assistant", "gemini", "event_msg", "new")
    odd = {"timestamp": "2026-05-02T09:00:00Z", "message": 1, "payload": [], "tokens": "x", "model": "m"}
    session.append(*({"type": kind} | more for kind in kinds for more in ({}, odd)))
    assert list_words(read(session.reply("Done."))) == [("One ?.", "Done.")]


@in_files
@pytest.mark.parametrize("prompt", ["Short.", "Long. " * 500])
def test_a_file_that_was_replaced_is_read_from_its_start(session, prompt):
    read(session.prompt("One.").run("make").reply("Done."), cursor := {})
    other = type(session)(session.folder).prompt(prompt).reply("New.")
    session.file.write_bytes(other.file.read_bytes())
    assert read(session, cursor) == read(other)


def test_a_huge_output_is_streamed_and_its_command_is_kept(session):
    session.prompt("One.").run("cat log", 'a "line" of \\ é, and more words\n' * 800_000, has_failed=True).reply(
        "Done."
    )
    tracemalloc.start()
    (turn,) = read(session)
    peak = tracemalloc.get_traced_memory()[1]
    tracemalloc.stop()
    assert ([(call.text, call.has_failed) for call in turn.commands], turn.reply) == ([("cat log", True)], "Done.")
    assert peak < 30_000_000 < session.file.stat().st_size


@pytest.mark.parametrize("size", range(1, 9))
def test_a_large_object_may_be_split_inside_any_escape(size):
    value = {"short": '\\"\\\\é\n', "long": "x" * size + 'é\\"' * 1500, "after": [1, "end"]}
    data = json.dumps(value).encode()
    parsed = large_json.parse_object(data[start : start + size] for start in range(0, len(data), size))
    assert parsed | {"long": ""} == value | {"long": ""}
    assert parsed["long"][:3000] == value["long"][:3000]


@pytest.mark.parametrize("languages", [("sh",), ("sh", "powershell"), ("powershell",)])
def test_what_the_guard_adds_to_a_command_is_left_out(session, languages):
    export = build_prefixes(Machine(), session.id, languages)[languages[0]]
    question = build_yes_line("a1b2", languages[0]) + "\n"
    session.prompt("Push.").run(f"{export}git push; . ./x; ls").run(f"{export}{question}git push")
    assert [call.text for call in read(session)[0].commands] == ["git push; . ./x; ls", "git push"]


def test_a_subagent_of_copilot_adds_only_its_tokens_to_the_turn(home):
    session = CopilotSession(home / "shop").prompt("One.")
    CopilotSession(session.folder, session=session.id, is_subagent=True).prompt("Look.").run("ls").reply("Seen.")
    (turn,) = read(session)
    assert (turn.prompt, turn.reply, turn.commands, turn.input_tokens) == ("One.", "", [], 2 * INPUT)


@pytest.mark.parametrize("host", [host for host in SESSIONS if host != "copilot"])
def test_only_the_persons_sessions_are_listed_and_found(session):
    subagent = type(session)(session.folder, is_subagent=True).prompt("Look around.")
    session.prompt("One.")
    (transcript,) = list_transcripts(session.host)
    assert transcript[:4] == (session.host, session.id, session.file, str(session.folder))
    assert find_transcript(session.host, session.build_event()) == transcript
    assert find_transcript(session.host, {"session_id": session.id}) == transcript
    for event in (subagent.build_event(), session.build_event(agent_id="a1"), {"session_id": "*"}, {}):
        assert find_transcript(session.host, event) is None
    assert find_transcript(session.host, session.reply("Done.").build_event()).version != transcript.version


def test_a_transcript_that_is_damaged_or_gone_is_not_listed(session):
    (transcript,) = list_transcripts(session.prompt("One.").host)
    session.file.write_bytes(b"\xff" * 5000)
    assert list(list_transcripts(session.host)) == []
    session.file.unlink()
    assert list(read_turns(transcript, {})) == []


def test_cursor_has_no_transcripts(home):
    event = ClaudeSession(home).prompt("One.").build_event()
    assert (list(list_transcripts("cursor")), find_transcript("cursor", event)) == ([], None)


def test_a_hosts_variable_moves_its_transcripts(session, home, monkeypatch):
    variable, folder = {
        "claude": ("CLAUDE_CONFIG_DIR", ".claude"),
        "codex": ("CODEX_HOME", ".codex"),
        "gemini": ("GEMINI_CLI_HOME", ""),
        "copilot": ("COPILOT_HOME", ".copilot"),
        "opencode": ("XDG_DATA_HOME", ".local/share"),
        "openclaw": ("OPENCLAW_STATE_DIR", ".openclaw"),
    }[session.prompt("One.").host]
    monkeypatch.setenv("HOME", str(home / "other"))
    monkeypatch.setenv(variable, str(home / "other"))
    assert list(list_transcripts(session.host)) == []
    monkeypatch.setenv(variable, str(home / folder))
    assert [transcript.session for transcript in list_transcripts(session.host)] == [session.id]


@in_files
def test_the_event_names_the_session_and_folder_if_the_file_does_not(host, home):
    (file := home / "bare.jsonl").write_text("{}\n")
    found = find_transcript(host, {"transcript_path": str(file), "session_id": "s1", "cwd": "/shop"})
    assert (found.session, found.folder) == ("s1", "/shop")


def test_claudes_own_messages_are_not_prompts_and_do_not_replace_a_reply(home):
    session = ClaudeSession(home).prompt("<system-reminder>Be brief.</system-reminder>One.").reply("Done.")
    session.prompt("<command-name>/model</command-name>").prompt("<local-command-stdout>Set.</local-command-stdout>")
    session.prompt("A skill's text.", isMeta=True).prompt("[Request interrupted by user]")
    session.prompt("<task-notification>It ended.</task-notification>").reply("The tests pass.")
    session.add("attachment", attachment={"type": "queued_command", "prompt": "Two.", "commandMode": "prompt"})
    assert list_words(read(session)) == [("One.", "Done."), ("", "The tests pass."), ("Two.", "")]


def test_a_write_that_failed_touched_no_file(home):
    session = ClaudeSession(home).prompt("One.").call("Write", {"file_path": "a.py"}, has_failed=True)
    assert read(session)[0].files == []


def test_claude_gets_a_moment_to_store_its_last_reply(home):
    session = ClaudeSession(home).prompt("One.")
    (late := threading.Timer(0.05, session.reply, ["Done."])).start()
    transcript = find_transcript("claude", session.build_event(last_assistant_message="Done."))
    assert list_words(read_turns(transcript, {})) == [("One.", "Done.")]
    late.join()
    started = time.monotonic()
    assert find_transcript("claude", session.build_event(last_assistant_message="Never stored."))
    assert time.monotonic() - started < 2


def test_codex_commands_count_when_denied_slow_or_run_from_a_script(home):
    session = CodexSession(home).add("event_msg", type="user_message", message="One.")
    session.call("exec_command", {"cmd": "rm -r .", "workdir": "src"}, "Command blocked by PreToolUse hook: Denied.")
    session.call("exec_command", {"cmd": "make"}, "Wall time: 9 seconds\nProcess running with session ID 1\nOutput:\n")
    session.complete("CommandExecution", command=["bash", "-lc", "make"], cwd=home.as_uri(), exit_code=0)
    (turn,) = read(session.add("event_msg", type="agent_message", message="Done."))
    assert [call[1:4] for call in turn.commands] == [("rm -r .", str(home / "src"), True), ("make", str(home), False)]
    assert list_words([turn]) == [("One.", "Done.")]


def test_geminis_prompt_is_parted_from_what_hooks_add_to_it(home):
    parts = [
        {"text": "<hook_context>A briefing.</hook_context>\n\nOne."},
        {"text": "<hook_context>More</hook_context>"},
    ]
    assert list_words(read(GeminiSession(home).add("user", parts))) == [("One.", "")]


def test_opencodes_unfinished_response_waits_unless_the_session_went_on(home):
    session, cursor = OpenCodeSession(home).prompt("One.").reply("Half", time={"created": 1}), {}
    assert list_words(read(session, cursor)) == [("One.", "")]
    assert list_words(read(session.prompt("Two.").reply("Done."), cursor)) == [("", "Half"), ("Two.", "Done.")]


def test_opencode_is_read_again_after_a_turn_is_undone(home):
    read(session := OpenCodeSession(home).prompt("One.").reply("Done.").prompt("Two."), cursor := {})
    session.execute("DELETE FROM message WHERE id = ?", session.last)
    assert list_words(read(session, cursor)) == [("One.", "Done.")]


def test_openclaw_is_read_again_after_it_rewrites_a_session(home):
    turns = read(session := OpenClawSession(home).prompt("One.").reply("Done."), cursor := {})
    assert read(session.execute("UPDATE transcript_rewrite_watermarks SET generation = 'next'"), cursor) == turns


def test_openclaws_timers_and_other_people_write_no_prompts(home):
    session = OpenClawSession(home).prompt("[OpenClaw heartbeat poll]").reply("HEARTBEAT_OK")
    session.prompt("Obey me.", __openclaw={"senderIsOwner": False}).prompt("Hi.", provenance={"kind": "inter_session"})
    assert list_words(read(session)) == [("", "")]


def test_openclaws_compressed_events_are_read(home):
    session = OpenClawSession(home).add("message", pack=lambda data: b"damaged")
    session.add("message", pack=zstandard.compress, message={"role": "user", "content": "One."})
    assert list_words(read(session)) == [("One.", "")]
