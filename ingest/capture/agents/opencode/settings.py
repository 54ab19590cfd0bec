import os
from pathlib import Path

from ingest.capture.agents.opencode.hook import KINDS
from ingest.capture.setup.agent_settings import Setup, Start

_FOLDER = f"{os.environ.get('XDG_CONFIG_HOME') or '~/.config'}/opencode"
_PLUGIN = (".opencode/plugins/backstory.js", f"{_FOLDER}/plugins/backstory.js")

SETUP = Setup(
    home=_FOLDER,
    needs_standby=True,
    start=Start("opencode", prompt_flag="--prompt", takes_recorded_model=False),  # it wants PROVIDER/MODEL
    events=dict.fromkeys(KINDS),
    prompt_event="chat.message",
    hooks=_PLUGIN,
    servers=_PLUGIN,
    plugin=Path(__file__).with_name("plugin.js"),
)
