"""The one scenario that every agent plays, in a repository and a home folder of its own."""

import json
import shlex
import subprocess
import uuid
from contextlib import contextmanager
from pathlib import Path

from tests.agents.drivers import FILL, SUM_UP
from tests.agents.model import Model, Turn
from tests.harness.server import BACKSTORY, wait_until

FIRST, RESUMED, FORKED = "Add a cart module", "Charge a fee", "Try a discount"
TASK, ELSEWHERE = "Write the notes", "Leave a receipt"
FILES = {
    "app.py": "def total(items):\n    return sum(items)\n",
    "limits.cfg": "limit = 1\n",
    "docs/index.txt": "index\n",
}
# Each command of the first session, with its exit code.
COMMANDS = {
    "sed -i s/1/20/ limits.cfg": 0,
    "echo broken; exit 3": 3,
    "seq 30000": 0,
    "cat > menu.txt <<END": 0,
    "wc -l notes.md": 0,
    "git add -A && git commit -m 'Add the cart'": 0,
}
_SED, _FAILING, _LONG, _HERE, _SUBAGENTS, _COMMIT = COMMANDS


class Shop:
    def __init__(self, driver, programs, server, folder):
        self.server, self.folder, self.repository = server, folder, folder / "shop"
        self.model = Model()
        self.driver = driver(folder / "home", self.repository, self.model.url)
        self.sessions, self.tokens = {}, {}  # by the part of the scenario
        self.environment = {
            "PATH": f"{programs}:{Path(BACKSTORY).parent}:/usr/local/bin:/usr/bin:/bin",
            "HOME": str(folder / "home"),
            "TMPDIR": str(folder / "tmp"),
            "LANG": "C.UTF-8",
            "BACKSTORY_HOME": str(folder / "backstory"),
            "BACKSTORY_URL": server.url,
            **self.driver.configure(),
        }

    def __enter__(self):
        (self.folder / "tmp").mkdir()
        (self.folder / "home/.gitconfig").write_text("[user]\nname = Test\nemail = test@example.com\n")
        for name, content in FILES.items():
            (self.repository / name).parent.mkdir(parents=True, exist_ok=True)
            (self.repository / name).write_text(content)
        self.run("sh", "-c", f"git init -qb main && git add . && git commit -qm {uuid.uuid4()}")
        self.run(BACKSTORY, "install", *(f"--agent={name}" for name in {self.driver.name, "claude-code"}))
        self.driver.trust_hooks(self.environment)
        return self

    def __exit__(self, *_):
        self.model.shutdown()
        self.model.server_close()

    def play(self):
        driver, root = self.driver, self.repository
        self.model.scripts = {
            TASK: [
                *driver.create(root / "notes.md", "The cart holds items.\n"),
                *driver.shell(_SUBAGENTS),
                *driver.report("The notes are written."),
            ],
            FIRST: [
                *driver.create(root / "cart.py", "cart = []\nrate = 1\n"),
                *driver.edit(root / "app.py", "    return sum(items)", "    return round(sum(items))"),
                *driver.edit(root / "app.py", "no such line", "anything"),
                *(turn for command in (_SED, _FAILING, _LONG) for turn in driver.shell(command)),
                *driver.shell(f"{_HERE}\ntea = 2\nEND"),
                *driver.plan(done="Write the cart", pending="Test the cart"),
                *driver.delegate(TASK),
                *driver.shell(_COMMIT),
                *driver.call("backstory", "recall_file", {"path_substring": str(root / "cart.py")}),
                *driver.call("files", "write_file", {"path": str(root / "mcp.txt"), "content": "by MCP\n"}),
                *driver.own_habits(root),
                Turn("The cart is in."),
            ],
            RESUMED: [*driver.edit(root / "cart.py", "rate = 1", "rate = 2"), Turn("The fee is charged.")],
            FORKED: [*driver.create(root / "discount.py", "discount = 5\n"), Turn("I tried it.")],
            ELSEWHERE: [*driver.shell("echo paid > receipt.txt"), Turn("I left one.")],
            FILL: [Turn("It is full.", fresh=2_000_000)],
            SUM_UP: [Turn("The cart has a fee.")],
            "/compress": [Turn("Gemini sends this command on too.")],
        }
        self.model.scripts[FIRST][0].text = "I will start with the cart."
        self.ask("first", FIRST)
        self.ask("first", RESUMED, resume=True)
        # So far nothing has run `backstory import`, so the hooks must bring every token in by themselves.
        wait_until(lambda: self.recorded_tokens(self.sessions["first"]) == self.tokens["first"], 60)
        if driver.fork:
            self.ask("fork", FORKED, resume=True, options=driver.fork)
        for prompt in driver.compact:
            self.ask("first", prompt, resume=True)
        if driver.worktree:
            self.ask("worktree", ELSEWHERE, options=driver.worktree)
        self.ask("subfolder", ELSEWHERE, folder=root / "docs")
        self.run(BACKSTORY, "import")

    def ask(self, part, prompt, resume=False, options=(), folder=None):
        with self.playing(part):
            self.run(*self.driver.command(prompt, resume and self.sessions["first"], options), folder=folder)

    @contextmanager
    def playing(self, part):
        """Notes the session that the part began, and the tokens that the model reported meanwhile."""
        known, played = self.session_ids(), len(self.model.played)
        keeps_side_calls = (
            self.driver.keeps_compactions if part in self.sessions else self.driver.keeps_titles
        )
        yield
        kept = [turn for key, turn in self.model.played[played:] if key or keeps_side_calls]
        self.tokens[part] = self.tokens.get(part, 0) + sum(turn.tokens for turn in kept)
        if part not in self.sessions:
            [self.sessions[part]] = wait_until(lambda: self.session_ids() - known)

    def recorded_tokens(self, session):
        timeline = self.server.api().get(f"/volundr/chronicles/{session}/timeline")
        return sum(timeline["token_burn"])

    def recorded_sessions(self):
        sessions = self.server.api().get("/sessions", limit=1000)["sessions"]
        return [each for each in sessions if Path(each["folder"] or "/").is_relative_to(self.folder)]

    def session_ids(self):
        return {each["session_id"] for each in self.recorded_sessions()}

    def run(self, *command, folder=None, **variables):
        folder = folder or self.repository
        environment = self.environment | {"PWD": str(folder), **variables}
        options = {"stdin": subprocess.DEVNULL, "capture_output": True, "text": True, "timeout": 180}
        done = subprocess.run(command, cwd=folder, env=environment, **options)
        assert done.returncode == 0, done.stdout + done.stderr
        return done.stdout

    def cli(self, *arguments, server=None):
        """What a command says in JSON. With another server, it has another home too."""
        other = {"BACKSTORY_URL": server.url, "BACKSTORY_HOME": str(self.folder / "other")} if server else {}
        return json.loads(self.run(BACKSTORY, *arguments, "--json", **other))

    @contextmanager
    def on_a_terminal(self, *command):
        """Runs a command in tmux. If the test fails meanwhile, the screen is shown."""
        # A new socket each time, since the last server may still be ending.
        tmux = ("tmux", "-S", str(self.folder / f"tmux{len(self.sessions)}"))
        script = f"{shlex.join(command)} {self.driver.redirection}; sleep 600"
        self.run(*tmux, "new-session", "-d", "-x", "160", "-y", "50", "sh", "-c", script)
        try:
            yield
        finally:
            print(self.run(*tmux, "capture-pane", "-p"))
            self.run(*tmux, "kill-server")
