"""Small invented transcripts, and a way to read them without a server."""

import json
from datetime import UTC, datetime, timedelta
from itertools import count

from ingest.capture.transcripts.discovery import find_sessions
from ingest.events.conversation import Log

_ticks = count()


def _next_moment():
    tick = next(_ticks)
    return tick, (datetime(2026, 3, 1, tzinfo=UTC) + timedelta(seconds=tick)).isoformat()


class Transcript:
    def __init__(self):
        self.records = []

    def text(self):
        return "".join(json.dumps(record) + "\n" for record in self.records)

    def save(self, path):
        path.parent.mkdir(parents=True, exist_ok=True)
        path.write_text(self.text())
        return path


class Claude(Transcript):
    def __init__(self, session="s1", agent=None):
        super().__init__()
        self.common = {"sessionId": session, "cwd": "/repo", "gitBranch": "main", "isSidechain": bool(agent)}
        self.common |= {"agentId": agent} if agent else {}

    def add(self, kind, **fields):
        tick, time = _next_moment()
        self.records.append({"type": kind, "uuid": f"u{tick}", "timestamp": time, **self.common, **fields})
        return self

    def user(self, content, **fields):
        return self.add("user", message={"role": "user", "content": content}, **fields)

    def assistant(self, *blocks, **message):
        return self.add("assistant", message={"model": "claude-x", "content": blocks, **message})

    def reply(self, text, **message):
        return self.assistant({"type": "text", "text": text}, **message)

    def tool(self, name, given, result=None, text="ok", error=False):
        call_id = f"toolu_{next(_ticks)}"
        self.assistant({"type": "tool_use", "id": call_id, "name": name, "input": given})
        answer = {"type": "tool_result", "tool_use_id": call_id, "content": text, "is_error": error}
        return self.user([answer], **({} if result is None else {"toolUseResult": result}))

    def edit(self, old, new, original=None, hunks=(), path="/repo/a.py", **result):
        result |= {"oldString": old, "newString": new, "originalFile": original, "structuredPatch": hunks}
        return self.tool("Edit", {"file_path": path, "old_string": old, "new_string": new}, result)

    def write(self, content, kind="create", path="/repo/a.py"):
        result = {"type": kind, "content": content, "originalFile": None, "structuredPatch": []}
        return self.tool("Write", {"file_path": path, "content": content}, result)

    def bash(self, command, output="", **more):
        return self.tool("Bash", {"command": command}, text=output, **more)


def hunk(start, *lines):
    old, new = (sum(line[0] in " " + mark for line in lines) for mark in "-+")
    return {"oldStart": start, "oldLines": old, "newStart": start, "newLines": new, "lines": lines}


def timed_id():
    return f"019d0000-{next(_ticks):04x}-7000-8000-000000000000"


class Codex(Transcript):
    def __init__(self, **meta):
        super().__init__()
        self.id = timed_id()
        git = {"branch": "main", "repository_url": "git@example.com:a/b.git"}
        self.add("session_meta", id=self.id, cwd="/repo", git=git, **meta)

    def add(self, kind, **payload):
        self.records.append({"timestamp": _next_moment()[1], "type": kind, "payload": payload})
        return self

    def event(self, kind, **payload):
        return self.add("event_msg", type=kind, **payload)

    def item(self, kind, **payload):
        return self.add("response_item", type=kind, **payload)

    def turn(self, prompt):
        self.turn_id = timed_id()
        self.event("task_started", turn_id=self.turn_id)
        self.add("turn_context", turn_id=self.turn_id, cwd="/repo", model="gpt-x")
        self.item("message", role="user", content=[{"text": "<environment_context>"}, {"text": prompt}])
        return self.event("user_message", message=prompt)

    def reply(self, text):
        return self.event("agent_message", message=text).item(
            "message", role="assistant", content=[{"text": text}]
        )

    def call(self, name, arguments, output):
        call_id = f"call_{next(_ticks)}"
        if isinstance(arguments, str):
            self.item("custom_tool_call", name=name, call_id=call_id, input=arguments)
        else:
            self.item("function_call", name=name, call_id=call_id, arguments=json.dumps(arguments))
        return self.item("function_call_output", call_id=call_id, output=output)

    def patch(self, changes, stdout=""):
        call_id = f"call_{next(_ticks)}"
        self.item("custom_tool_call", name="apply_patch", call_id=call_id, input="*** Add File: x\n+x\n")
        self.event("patch_apply_end", call_id=call_id, success=True, changes=changes, stdout=stdout)
        return self.item("custom_tool_call_output", call_id=call_id, output="Success. Updated")

    def tokens(self, total, **last):
        info = {"total_token_usage": {"total_tokens": total}, "last_token_usage": last}
        return self.event("token_count", info=info)


def busy_claude(session="s1"):
    todos = {"todos": [{"content": "test", "status": "pending"}]}
    return (
        Claude(session)
        .user("fix the parser", promptId=f"{session}-p1")
        .reply("On it.", id=f"{session}-m1", usage={"input_tokens": 3, "output_tokens": 5})
        .edit("\tb", "\tc", "a\n\tb\n", [hunk(1, " a", "-  b", "+  c")])
        .edit("\tc", "\td", None, [hunk(1, " a", "-  c", "+  d")])
        .write("new\n", path="/repo/b.py")
        .tool("TodoWrite", todos)
        .bash("git commit -am Fix", "[main 1a2b3c4] Fix\n 2 files changed, 3 insertions(+)", result={})
        .add("attachment", attachment={"type": "queued_command", "commandMode": "prompt", "prompt": "more"})
        .add("ai-title", aiTitle="Parser fix")
    )


def busy_codex():
    return (
        Codex()
        .turn("add a file")
        .patch({"/repo/n.txt": {"type": "add", "content": "a\nb\n"}})
        .patch({"/repo/n.txt": {"type": "update", "unified_diff": "@@ -1,2 +1,2 @@\n a\n-b\n+c\n"}})
        .call("exec_command", {"cmd": "make"}, "Chunk ID: 1\nProcess running with session ID 7\nOutput:\na")
        .call("write_stdin", {"session_id": 7}, "Chunk ID: 2\nProcess exited with code 2\nOutput:\nb")
        .call("exec", 'tools.exec_command({cmd:"ls"})', [{"text": "Script completed"}, {"text": "n.txt"}])
        .call("update_plan", {"plan": [{"step": "ship", "status": "pending"}]}, "Plan updated")
        .tokens(110, input_tokens=100, output_tokens=10)
        .reply("Done.")
    )


def read(path):
    out = []
    for files in find_sessions([path], []):
        adapter = files[0].adapter(out, [file.header for file in files])
        for file in files:
            adapter.begin_file(file.header)
            for line in file.adapter.lines(file.path):
                adapter.read(line)
            adapter.end_file()
    return out


def events(deliveries, kind):
    """The events of one class, or the logs of one event type."""
    if isinstance(kind, str):
        return [log for log in events(deliveries, Log) if log.event_type == kind]
    return [delivery.event for delivery in deliveries if isinstance(delivery.event, kind)]
