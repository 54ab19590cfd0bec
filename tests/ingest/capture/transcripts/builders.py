"""Small invented transcripts, and a way to read them without a server."""

import hashlib
import json
import sqlite3
from contextlib import closing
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


class Gemini(Transcript):
    def __init__(self, session="5e551000-0001", kind="main"):
        super().__init__()
        heading = {"sessionId": session, "startTime": _next_moment()[1], "kind": kind}
        self.records.append({**heading, "projectHash": hashlib.sha256(b"/repo").hexdigest()})

    def add(self, kind, content, **fields):
        tick, time = _next_moment()
        self.records.append({"id": f"m{tick}", "timestamp": time, "type": kind, "content": content, **fields})
        return self

    def user(self, text):
        return self.add("user", [{"text": text}])

    def reply(self, text):
        tokens = {"input": 110, "cached": 100, "output": 3, "thoughts": 2}
        return self.add("gemini", text, model="gemini-x", tokens=tokens)

    def tool(self, name, arguments, said="", display=None):
        """The message is written three times, as Gemini writes it."""
        message, call = (
            self.reply("").records[-1],
            {"id": f"c{next(_ticks)}", "name": name, "args": arguments},
        )
        done = {"result": [{"functionResponse": {"response": {"output": said}}}], "resultDisplay": display}
        self.records.append({**message, "toolCalls": [{**call, "status": "scheduled"}]})
        self.records.append({**message, "toolCalls": [{**call, "status": "success", **done}]})
        return self


class Copilot(Transcript):
    def __init__(self, cwd="/repo"):
        super().__init__()
        self.id = f"session-{next(_ticks)}"
        self.add("session.start", sessionId=self.id, selectedModel="gpt-x", context={"cwd": cwd})

    def add(self, kind, agent=None, **data):
        tick, time = _next_moment()
        self.records.append(
            {"type": kind, "id": f"e{tick}", "timestamp": time, "agentId": agent, "data": data}
        )
        return self

    def user(self, text, **data):
        return self.add("user.message", content=text, **data)

    def tool(self, name, arguments, said="", **more):
        call = {"toolCallId": f"call_{next(_ticks)}", **more}
        self.add("tool.execution_start", **call, toolName=name, arguments=arguments)
        return self.add("tool.execution_complete", **call, success=True, result={"content": said})


class OpenCode(Transcript):
    def __init__(self, parent=None):
        super().__init__()
        self.id = f"ses_{next(_ticks)}"
        self.records.append(
            {"info": self._info(id=self.id, parentID=parent, directory="/repo", title="Cart")}
        )

    def _info(self, **fields):
        tick, time = _next_moment()
        at = int(datetime.fromisoformat(time).timestamp() * 1000)
        return {"id": f"msg_{tick:06}", "time": {"created": at, "completed": at}, **fields}

    def add(self, *parts, **info):
        numbered = [{"id": f"prt_{next(_ticks):06}", **part} for part in parts]
        self.records.append({"messages": [{"info": self._info(**info), "parts": numbered}]})
        return self

    def user(self, text, *more):
        return self.add({"type": "text", "text": text}, *more, role="user")

    def tool(self, name, given, output="", **metadata):
        state = {"status": "completed", "input": given, "output": output, "metadata": metadata}
        tokens = {"input": 10, "output": 3, "reasoning": 2, "total": 115, "cache": {"read": 100}}
        call = {"type": "tool", "tool": name, "callID": f"call_{next(_ticks)}", "state": state}
        return self.add(call, role="assistant", modelID="gpt-x", tokens=tokens)

    def save_in(self, path):
        """Adds the session to a database with the columns of OpenCode's that matter."""
        session, *messages = self.records[0]["info"], *(each["messages"][0] for each in self.records[1:])
        with closing(sqlite3.connect(path)) as database, database:
            for table in (
                "session (id, parent_id, directory, title, time_created, time_updated)",
                "message (id, session_id, time_created, time_updated, data)",
                "part (id, message_id, data)",
            ):
                database.execute(f"CREATE TABLE IF NOT EXISTS {table}")
            row = [self.id, session["parentID"], "/repo", "Cart", session["time"]["created"], 0]
            database.execute("INSERT INTO session VALUES (?, ?, ?, ?, ?, ?)", row)
            for message in messages:
                info, at = message["info"], message["info"]["time"]["created"]
                row = [info["id"], self.id, at, at, json.dumps(info)]
                database.execute("INSERT INTO message VALUES (?, ?, ?, ?, ?)", row)
                rows = [(part["id"], info["id"], json.dumps(part)) for part in message["parts"]]
                database.executemany("INSERT INTO part VALUES (?, ?, ?)", rows)
        return path


def busy_gemini():
    shown = {"filePath": "/repo/src/a.py", "originalContent": "a\n", "newContent": "b\n"}
    failure = "<untrusted_context>\nOutput: no\nExit Code: 3\nProcess Group PGID: 7\n</untrusted_context>"
    return (
        Gemini()
        .user("<session_context>\nThis is the Gemini CLI.\n</session_context>")
        .user("fix it")
        .tool("replace", {"file_path": "a.py", "old_string": "a", "new_string": "b"}, display=shown)
        .tool("run_shell_command", {"command": "make"}, failure)
        .tool("write_todos", {"todos": [{"description": "ship", "status": "pending"}]})
        .reply("Done.")
    )


def busy_copilot():
    return (
        Copilot()
        .user("fix it")
        .user("Follow this skill", source="skill-pdf")
        .add("session.usage_record", usage={"inputTokens": 110, "cacheReadTokens": 100, "outputTokens": 5})
        .tool("create", {"path": "/repo/a.py", "file_text": "a\n"})
        .tool("apply_patch", "*** Begin Patch\n*** Add File: b.py\n+b\n*** End Patch\n")
        .user("run the tests", agent="helper")
        .tool("bash", {"command": "make"}, "no\n<shellId: 1 completed with exit code 3>", agent="helper")
        .add("assistant.message", content="Done.")
        .add("session.shutdown", modelMetrics={"gpt-x": {"usage": {"inputTokens": 110, "outputTokens": 5}}})
    )


def busy_opencode():
    return (
        OpenCode()
        .user('"fix \\"it\\" now"', {"type": "text", "text": "The user opened a.py", "synthetic": True})
        .tool("write", {"filePath": "/repo/a.py", "content": "a\n"}, exists=False)
        .tool("edit", {"filePath": "/repo/a.py", "oldString": "a", "newString": "b"})
        .tool("bash", {"command": "make"}, "no", exit=3)
        .tool("todowrite", {"todos": [{"content": "ship", "status": "pending"}]})
        .tool("question", {"questions": [{"question": "Which?"}]}, answers=[["That"]])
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
