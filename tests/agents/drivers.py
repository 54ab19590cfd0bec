"""How to set up and start each real agent, and how its model asks for each action of the scenario."""

import json
import re
import subprocess
import sys
from pathlib import Path

from tests.agents.model import Turn

KEY = "made-up-key"
FILL, SUM_UP = "Fill the context", "Sum it up"
FILE_SERVER = {"command": sys.executable, "args": [str(Path(__file__).with_name("file_server.py"))]}


def _write(path, content):
    path.parent.mkdir(parents=True, exist_ok=True)
    path.write_text(content if isinstance(content, str) else json.dumps(content))


class Driver:
    """An action is a list of turns. An option that an agent lacks is None."""

    fork = worktree = None
    compact = (FILL, SUM_UP)  # the prompts that make it compact its history
    redirection = ""  # of its streams, when it is started on a terminal
    keeps_titles = keeps_compactions = True  # whether its transcripts have the tokens of these calls

    def __init__(self, home, repository, url):
        self.home, self.repository, self.url = home, repository, url

    def trust_hooks(self, environment):
        """Most agents run the hooks of a trusted folder without asking."""

    def own_habits(self, root):
        """Turns that write `habit.txt` in a way that only this agent has."""
        return self.create(root / "habit.txt", "habit\n")

    def report(self, text):
        """How a subagent ends."""
        return [Turn(text)]

    def kept_output(self, model, command, printed):
        """What the agent itself got of a command's output."""
        return printed


class ClaudeCode(Driver):
    name, model = "claude-code", "claude-sonnet-4-5"
    interactive = ("claude",)
    redirection = "< /dev/null | cat"  # its screen does not start without its maker's host
    fork, worktree, compact = ("--fork-session",), ("-w", "feat"), ("/compact",)

    def configure(self):
        allowed = ["Bash", "Edit", "Write", "Monitor", "mcp__backstory", "mcp__files"]
        _write(self.home / ".claude/settings.json", {"permissions": {"allow": allowed}})
        _write(self.home / ".claude.json", {"mcpServers": {"files": FILE_SERVER}})
        switches = ["DISABLE_TELEMETRY", "DISABLE_AUTOUPDATER", "DISABLE_ERROR_REPORTING"]
        switches += ["CLAUDE_CODE_DISABLE_NONESSENTIAL_TRAFFIC", "CLAUDE_CODE_ENABLE_TODO_TOOLS"]
        access = {"ANTHROPIC_BASE_URL": self.url, "ANTHROPIC_API_KEY": KEY, "ANTHROPIC_MODEL": self.model}
        return dict.fromkeys(switches, "1") | access

    def command(self, prompt, resume, options):
        resuming = ["--resume", resume] if resume else []
        return ["claude", "-p", prompt, "--permission-mode", "acceptEdits", *resuming, *options]

    def create(self, path, content):
        return [Turn(tool="Write", arguments={"file_path": str(path), "content": content})]

    def edit(self, path, old, new):
        change = {"file_path": str(path), "old_string": old, "new_string": new}
        return [Turn(tool="Read", arguments={"file_path": str(path)}), Turn(tool="Edit", arguments=change)]

    def shell(self, command):
        return [Turn(tool="Bash", arguments={"command": command})]

    def plan(self, done, pending):
        tasks = [Turn(tool="TaskCreate", arguments={"subject": x, "description": x}) for x in (done, pending)]
        finish = Turn(tool="TaskUpdate", arguments={"taskId": "1", "status": "completed"})
        return [self._load("TaskCreate,TaskUpdate"), *tasks, finish]

    def delegate(self, task):
        arguments = {"description": "Notes", "prompt": task, "run_in_background": False}
        return [Turn(tool="Agent", arguments=arguments)]

    def call(self, server, tool, arguments):
        name = f"mcp__{server}__{tool}"
        return [self._load(name), Turn(tool=name, arguments=arguments)]

    def _load(self, tools):
        return Turn(tool="ToolSearch", arguments={"query": f"select:{tools}"})


class Codex(Driver):
    """On its default model, which calls every tool from JavaScript."""

    name, model = "codex", None
    interactive = ("codex",)
    fork, worktree = ("fork",), ("--worktree",)

    def configure(self):
        settings = f"""\
{f'model = "{self.model}"' if self.model else ""}
model_provider = "scripted"
check_for_update_on_startup = false
sandbox_mode = "workspace-write"
sandbox_workspace_write.writable_roots = ["{self.repository}/.git"]
analytics.enabled = false
feedback.enabled = false
features = {{ plugins = false, apps = false, daemon_updates = false, multi_agent_v2 = true }}
tools.update_plan.enabled = true

[model_providers.scripted]
name = "scripted"
base_url = "{self.url}/v1"
env_key = "SCRIPTED_KEY"
wire_api = "responses"

[mcp_servers.files]
command = "{FILE_SERVER["command"]}"
args = {json.dumps(FILE_SERVER["args"])}
default_tools_approval_mode = "approve"

[projects."{self.repository}"]
trust_level = "trusted"
"""
        _write(self.home / ".codex/config.toml", settings)
        return {"SCRIPTED_KEY": KEY}

    def trust_hooks(self, environment):
        """Saves what `/hooks` saves: Codex's own hash of each hook."""
        requests = [
            {"id": 1, "method": "initialize", "params": {"clientInfo": {"name": "tests", "version": "1"}}},
            {"id": 2, "method": "hooks/list", "params": {"cwds": [str(self.repository)]}},
        ]
        pipes = {"stdin": subprocess.PIPE, "stdout": subprocess.PIPE, "stderr": subprocess.DEVNULL}
        with subprocess.Popen(["codex", "app-server"], env=environment, text=True, **pipes) as server:
            print(*map(json.dumps, requests), sep="\n", file=server.stdin, flush=True)
            reply = next(each for each in map(json.loads, server.stdout) if each.get("id") == 2)
        [listing] = reply["result"]["data"]
        assert listing["hooks"]
        with (self.home / ".codex/config.toml").open("a") as settings:
            for hook in listing["hooks"]:
                settings.write(f'\n[hooks.state."{hook["key"]}"]\ntrusted_hash = "{hook["currentHash"]}"\n')

    def command(self, prompt, resume, options):
        return ["codex", "exec", *([*(options or ["resume"]), resume] if resume else options), prompt]

    def create(self, path, content):
        return self._patch(f"*** Add File: {path}\n" + "".join(f"+{line}\n" for line in content.splitlines()))

    def edit(self, path, old, new):
        return self._patch(f"*** Update File: {path}\n@@\n-{old}\n+{new}\n")

    def shell(self, command):
        return self._tool("exec_command", {"cmd": command})

    def plan(self, done, pending):
        steps = [{"step": done, "status": "completed"}, {"step": pending, "status": "pending"}]
        return self._tool("update_plan", {"plan": steps})

    def delegate(self, task):
        spawn = {"task_name": "notes", "message": task, "fork_turns": "none"}
        return [
            Turn(tool="spawn_agent", arguments=spawn, namespace="collaboration"),
            Turn(tool="wait_agent", arguments={}, namespace="collaboration"),
        ]

    def call(self, server, tool, arguments):
        return self._tool(f"mcp__{server}__{tool}", arguments)

    def own_habits(self, root):
        return self.shell(
            "apply_patch <<'END'\n*** Begin Patch\n*** Add File: habit.txt\n+habit\n*** End Patch\nEND"
        )

    def _patch(self, body):
        return self._tool("apply_patch", f"*** Begin Patch\n{body}*** End Patch\n")

    def _tool(self, name, arguments):
        script = f"text(await tools.{name}({json.dumps(arguments)}))"
        return [Turn(tool="exec", arguments=script, namespace="functions")]


class CodexDirect(Codex):
    """On an older model, which calls tools directly."""

    model, interactive = "gpt-5.5", None  # its screen would first ask to change the model

    def call(self, server, tool, arguments):
        return [Turn(tool=tool, arguments=arguments, namespace=f"mcp__{server}")]

    def _tool(self, name, arguments):
        return [Turn(tool=name, arguments=arguments)]


class Gemini(Driver):
    name, model = "gemini", "gemini-2.5-pro"
    interactive = ("gemini", "--yolo", "-i")
    worktree, compact = ("-w", "feat"), ("/compress",)
    keeps_compactions = False

    def configure(self):
        settings = {
            "security": {"auth": {"selectedType": "gemini-api-key"}},
            "privacy": {"usageStatisticsEnabled": False},
            "telemetry": {"enabled": False},
            "general": {"enableAutoUpdate": False},
            "tools": {"useRipgrep": False, "allowed": ["write_file"]},
            "model": {"name": self.model},
            "experimental": {"worktrees": True},
            "useWriteTodos": True,
            "mcpServers": {"files": FILE_SERVER},
        }
        _write(self.home / ".gemini/settings.json", settings)
        _write(self.home / ".gemini/trustedFolders.json", {str(self.repository): "TRUST_FOLDER"})
        return {"GOOGLE_GEMINI_BASE_URL": self.url, "GEMINI_API_KEY": KEY, "GEMINI_CLI_NO_RELAUNCH": "true"}

    def command(self, prompt, resume, options):
        return ["gemini", "--yolo", "-p", prompt, *(["--resume", resume] if resume else []), *options]

    def create(self, path, content):
        return [Turn(tool="write_file", arguments={"file_path": str(path), "content": content})]

    def edit(self, path, old, new):
        change = {"file_path": str(path), "old_string": old, "new_string": new, "instruction": "Change it"}
        return [Turn(tool="replace", arguments=change)]

    def shell(self, command):
        return [Turn(tool="run_shell_command", arguments={"command": command})]

    def plan(self, done, pending):
        todos = [{"description": done, "status": "completed"}, {"description": pending, "status": "pending"}]
        return [Turn(tool="write_todos", arguments={"todos": todos})]

    def delegate(self, task):
        return [Turn(tool="invoke_agent", arguments={"agent_name": "generalist", "prompt": task})]

    def own_habits(self, root):
        """It finds a file that was named by the end of its path."""
        return [*self.edit("index.txt", "index", "contents"), *super().own_habits(root)]

    def report(self, text):
        return [Turn(tool="complete_task", arguments={"result": {"response": text}})]

    def call(self, server, tool, arguments):
        return [Turn(tool=f"mcp_{server}_{tool}", arguments=arguments)]


class OpenCode(Driver):
    name, model = "opencode", "gpt-4.1"
    interactive = ("opencode", "--prompt")
    fork, keeps_titles = ("--fork",), False

    def configure(self):
        options = {"baseURL": f"{self.url}/v1", "apiKey": KEY}
        limits = {"limit": {"context": 200_000, "output": 8000}}
        provider = {"npm": "@ai-sdk/openai-compatible", "options": options, "models": {self.model: limits}}
        models = dict.fromkeys(("model", "small_model"), f"scripted/{self.model}")
        settings = {"provider": {"scripted": provider}, **models, "autoupdate": False, "share": "disabled"}
        settings["mcp"] = {
            "files": {"type": "local", "command": [FILE_SERVER["command"], *FILE_SERVER["args"]]}
        }
        _write(self.home / ".config/opencode/opencode.json", settings)
        switches = ("AUTOUPDATE", "MODELS_FETCH", "LSP_DOWNLOAD", "DEFAULT_PLUGINS", "SHARE")
        return {f"OPENCODE_DISABLE_{name}": "1" for name in switches} | {"npm_config_offline": "true"}

    def command(self, prompt, resume, options):
        return ["opencode", "run", "--auto", *(["--session", resume] if resume else []), *options, prompt]

    def create(self, path, content):
        return [Turn(tool="write", arguments={"filePath": str(path), "content": content})]

    def edit(self, path, old, new):
        return [Turn(tool="edit", arguments={"filePath": str(path), "oldString": old, "newString": new})]

    def shell(self, command):
        return [Turn(tool="bash", arguments={"command": command, "description": "Run it"})]

    def plan(self, done, pending):
        states = {done: "completed", pending: "pending"}
        todos = [{"content": text, "status": status, "priority": "high"} for text, status in states.items()]
        return [Turn(tool="todowrite", arguments={"todos": todos})]

    def delegate(self, task):
        return [
            Turn(tool="task", arguments={"description": "Notes", "prompt": task, "subagent_type": "general"})
        ]

    def call(self, server, tool, arguments):
        return [Turn(tool=f"{server}_{tool}", arguments=arguments)]

    def kept_output(self, model, command, printed):
        """It stops reading when a command ends, and so at times loses some or all of a fast output."""
        messages = [message for request in model.requests for message in request["messages"]]
        calls = [call for message in messages for call in message.get("tool_calls", ())]
        call_id = next(call["id"] for call in calls if json.dumps(command) in call["function"]["arguments"])
        told = next(message["content"] for message in messages if message.get("tool_call_id") == call_id)
        saved = re.search(r"/\S+/tool-output/\w+", told)
        kept = (Path(saved[0]).read_text() if saved else told.replace("(no output)", "")).rstrip()
        assert set(kept) <= set(printed)  # it holds no remark of the agent's
        return kept


class Copilot(Driver):
    name, model = "copilot", "gpt-4.1"
    interactive = ("copilot", "-i")
    compact = ("/compact",)

    def configure(self):
        _write(self.home / ".copilot/config.json", {"trustedFolders": [str(self.repository)]})
        _write(self.home / ".copilot/mcp-config.json", {"mcpServers": {"files": FILE_SERVER}})
        provider = {"BASE_URL": f"{self.url}/v1", "TYPE": "openai", "API_KEY": KEY}
        switches = {
            "COPILOT_OFFLINE": "true",
            "COPILOT_AUTO_UPDATE": "false",
            "COPILOT_ALLOW_ALL": "1",
            "COPILOT_MODEL": self.model,
        }
        return {f"COPILOT_PROVIDER_{name}": value for name, value in provider.items()} | switches

    def command(self, prompt, resume, options):
        return [
            "copilot",
            "--allow-all-tools",
            "-p",
            prompt,
            *([f"--resume={resume}"] if resume else []),
            *options,
        ]

    def create(self, path, content):
        return [Turn(tool="create", arguments={"path": str(path), "file_text": content})]

    def edit(self, path, old, new):
        return [Turn(tool="edit", arguments={"path": str(path), "old_str": old, "new_str": new})]

    def shell(self, command):
        return [Turn(tool="bash", arguments={"command": command, "description": "Run it"})]

    def plan(self, done, pending):
        queries = [
            f"INSERT INTO todos (id, title) VALUES ('a', '{done}'), ('b', '{pending}')",
            "UPDATE todos SET status = 'done' WHERE id = 'a'",
        ]
        return [Turn(tool="sql", arguments={"description": "Plan", "query": query}) for query in queries]

    def delegate(self, task):
        arguments = {"name": "notes", "description": "Notes", "prompt": task, "agent_type": "general-purpose"}
        return [Turn(tool="task", arguments=arguments)]

    def call(self, server, tool, arguments):
        return [Turn(tool=f"{server}-{tool}", arguments=arguments)]


DRIVERS = [ClaudeCode, Codex, CodexDirect, Gemini, OpenCode, Copilot]
