"""Installing the agents from npm, once, into the user's cache."""

import asyncio
import hashlib
import os
import shutil
import subprocess
from pathlib import Path

import rattler

PINNED = {
    "@anthropic-ai/claude-code": "2.1.358",
    "@openai/codex": "0.177.4",
    "@google/gemini-cli": "0.72.0",
    "opencode-ai": "1.19.5",
    "@github/copilot": "1.0.102",
}
_OLDEST_NODE = 20
_CACHE = Path(os.environ.get("XDG_CACHE_HOME") or "~/.cache").expanduser() / "backstory-agents"
# These two packages hold a placeholder, which their install scripts would replace with the real program.
_NATIVE = {"claude": "@anthropic-ai/claude-code-linux-*/claude", "opencode": "opencode-linux-*/bin/opencode"}


def install_agents(newest):
    """A folder that holds `node` and each agent's program."""
    packages = [f"{name}@{'latest' if newest else version}" for name, version in PINNED.items()]
    prefix = _CACHE / hashlib.sha256(" ".join(packages).encode()).hexdigest()[:12]
    programs = prefix / "node_modules" / ".bin"
    if newest or not (programs / "node").exists():
        shutil.rmtree(prefix, ignore_errors=True)
        node = _node()
        options = ["--prefix", prefix, "--ignore-scripts", "--no-audit", "--no-fund", "--no-package-lock"]
        environment = os.environ | {"PATH": f"{node.parent}{os.pathsep}{os.environ['PATH']}"}
        for command in (["install", *options, *packages], ["ls", "--prefix", prefix]):
            subprocess.run(["npm", *command], env=environment, check=True)
        for name, pattern in _NATIVE.items():
            (programs / name).unlink()
            (programs / name).symlink_to(min(programs.parent.glob(pattern)))
        (programs / "node").symlink_to(node)
    return programs


def _node():
    """The machine's own if it is new enough, else conda-forge's."""
    if (node := shutil.which("node")) and shutil.which("npm"):
        version = subprocess.check_output([node, "--version"], text=True)
        if int(version[1:].partition(".")[0]) >= _OLDEST_NODE:
            return Path(node)
    asyncio.run(_download_node(_CACHE / "node"))
    return _CACHE / "node" / "bin" / "node"


async def _download_node(prefix):
    records = await rattler.solve(
        ["conda-forge"], ["nodejs"], virtual_packages=rattler.VirtualPackage.detect()
    )
    await rattler.install(records, prefix)
