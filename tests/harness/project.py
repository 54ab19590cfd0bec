"""A real repository in which an agent has made one edit, recorded by the real hook."""

import subprocess
import uuid

from tests.harness.agent import Agent
from tests.harness.simulation import GIT_NAMES

START = "def fetch(url):\n    return get(url)\n"
RETRY = """

def with_retries(action):
    for attempt in range(3):
        with suppress(OSError):
            return action()
"""


class Project:
    def __init__(self, server, folder):
        self.server, self.folder, self.env = server, folder, server.env | GIT_NAMES
        folder.mkdir()
        (folder / "net.py").write_text(START)
        self.run(f"git init -q -b main && git add . && git commit -qm {uuid.uuid4()}")
        self.agent = Agent(folder, self.env)
        self.agent.prompt("Retry failed requests")
        self.agent.write("net.py", START + RETRY)

    def run(self, command):
        options = {"cwd": self.folder, "env": self.env, "capture_output": True, "text": True}
        return subprocess.run(command, shell=True, check=True, **options).stdout.strip()

    def cli(self, *arguments):
        return self.server.cli(*arguments, cwd=self.folder)

    def why(self, place):
        return self.server.cli_json("why", place, cwd=self.folder)["lines"][0]
