"""A stand-in for Claude Code that does real work in a folder, and tells the real hook about it."""

import json
import subprocess
import sys
import uuid
from pathlib import Path

HOOK = str(Path(sys.executable).with_name("backstory-hook"))


def run_hook(agent, payload, env=None, cwd=None):
    """What the hook printed. It must never fail, nor write to standard error."""
    text = payload if isinstance(payload, bytes) else json.dumps(payload).encode()
    done = subprocess.run([HOOK, agent], input=text, env=env, cwd=cwd, capture_output=True, timeout=60)
    assert (done.returncode, done.stderr) == (0, b"")
    return done.stdout


class Agent:
    def __init__(self, folder, env=None, session_id=None):
        self.folder, self.env = Path(folder), env
        self.session_id = session_id or str(uuid.uuid4())
        self.shared = {"session_id": self.session_id, "cwd": str(folder)}

    def send(self, event, **fields):
        assert run_hook("claude-code", {**self.shared, "hook_event_name": event, **fields}, self.env) == b""

    def prompt(self, text):
        self.shared["prompt_id"] = str(uuid.uuid4())
        self.send("UserPromptSubmit", prompt=text)
        return self.shared["prompt_id"]

    def begin(self, tool, **request):
        call = {"tool_name": tool, "tool_input": request, "tool_use_id": f"toolu_{uuid.uuid4().hex}"}
        self.send("PreToolUse", **call)
        return call

    def finish(self, call, **response):
        self.send("PostToolUse", **call, tool_response=response)
        return call["tool_use_id"]

    def write(self, name, content):
        path = self.folder / name
        call = self.begin("Write", file_path=str(path))
        path.parent.mkdir(parents=True, exist_ok=True)
        path.write_bytes(content.encode() if isinstance(content, str) else content)
        return self.finish(call)

    def edit(self, name, old, new):
        path = self.folder / name
        call = self.begin("Edit", file_path=str(path), old_string=old, new_string=new)
        path.write_bytes(path.read_bytes().replace(old.encode(), new.encode(), 1))
        return self.finish(call)

    def shell(self, command, meanwhile=lambda: None):
        call = self.begin("Bash", command=command)
        done = subprocess.run(
            ["bash", "-c", command], cwd=self.folder, env=self.env, capture_output=True, errors="replace"
        )
        meanwhile()
        if done.returncode:
            self.send("PostToolUseFailure", **call, error=f"Exit code {done.returncode}\n{done.stderr}")
        else:
            self.finish(call, stdout=done.stdout, stderr=done.stderr)
        return call["tool_use_id"]
