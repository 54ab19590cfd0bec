from pathlib import Path

from ingest.capture.agents.copilot.hook import INSTALLED, home_folder
from ingest.capture.setup.agent_settings import (
    Launch,
    Setup,
    Start,
    main_root,
    plain_json_obstacle,
    read_settings,
)


def _obstacle(launch: Launch, hooks_file: Path) -> str | None:
    trusted = read_settings(f"{home_folder()}/config.json").get("trustedFolders", [])
    folders = [Path(folder).resolve() for folder in (launch.folder, *main_root(launch))]
    is_trusted = any(folder.is_relative_to(Path(path).resolve()) for folder in folders for path in trusted)
    if not is_trusted and not SETUP.is_users_file(hooks_file):
        return "it does not trust this folder; start it here, and have it remember the folder as trusted"
    if read_settings(f"{home_folder()}/settings.json").get("disableAllHooks"):
        return f"{home_folder()}/settings.json sets disableAllHooks; remove that"
    return plain_json_obstacle(hooks_file)


SETUP = Setup(
    home=home_folder(),
    needs_standby=True,
    obstacle=_obstacle,
    start=Start("copilot", prompt_flag="--interactive"),
    events=dict.fromkeys(INSTALLED),
    prompt_event="userPromptSubmitted",
    hooks=(".github/hooks/backstory.json", f"{home_folder()}/hooks/backstory.json"),
    servers=(".github/mcp.json", f"{home_folder()}/mcp-config.json"),
    denies_on_error=True,
    nested=False,
)
