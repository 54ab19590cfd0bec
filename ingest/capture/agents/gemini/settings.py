import os
from pathlib import Path

from ingest.capture.agents.gemini.hook import KINDS
from ingest.capture.setup.agent_settings import TIMEOUT_SECONDS, Launch, Setup, Start, read_settings

FOLDER = f"{os.environ.get('GEMINI_CLI_HOME') or '~'}/.gemini"
_FILES = (".gemini/settings.json", f"{FOLDER}/settings.json")
_TOOLS = "^(replace|write_file|run_shell_command|mcp_.*)$"


def _obstacle(launch: Launch, hooks_file: Path) -> str | None:
    files = [Path(launch.folder, _FILES[0]), Path(_FILES[1]).expanduser()]
    switches = (read_settings(file).get("hooksConfig", {}) for file in files)
    for file, switch in zip(files, switches, strict=True):
        if switch.get("enabled") is False or any("backstory" in name for name in switch.get("disabled", ())):
            return f"hooksConfig in {file} switches the hooks off; remove that"
    return (
        None if _is_trusted(launch.folder) else "it does not trust this folder; start it here, and trust it"
    )


def _is_trusted(folder: str) -> bool:
    """Of the rules that cover the folder, the one with the longest path decides."""
    asks = read_settings(_FILES[1]).get("security", {}).get("folderTrust", {}).get("enabled", True)
    if not asks or os.environ.get("GEMINI_CLI_TRUST_WORKSPACE") == "true":
        return True
    rules = read_settings(
        os.environ.get("GEMINI_CLI_TRUSTED_FOLDERS_PATH") or f"{FOLDER}/trustedFolders.json"
    )
    for path in sorted(rules, key=len, reverse=True):
        covered = Path(path).parent if rules[path] == "TRUST_PARENT" else Path(path)
        if Path(folder).resolve().is_relative_to(covered.resolve()):
            return bool(rules[path] != "DO_NOT_TRUST")
    return False


SETUP = Setup(
    home=FOLDER,
    looks_in=lambda launch: [launch.folder],
    needs_standby=True,
    obstacle=_obstacle,
    start=Start("gemini", prompt_flag="--prompt-interactive"),
    events={event: _TOOLS if "Tool" in event else None for event in KINDS},
    prompt_event="BeforeAgent",
    hooks=_FILES,
    servers=_FILES,
    timeouts=dict.fromkeys(KINDS, TIMEOUT_SECONDS * 1000),
)
