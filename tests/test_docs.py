import re
import subprocess
from pathlib import Path

import pytest

from api.cli.main import COMMANDS
from api.routes import OPERATIONS
from api.settings import Settings
from tests.harness.server import BACKSTORY, environment

ROOT = Path(__file__).parents[1]
PAGES = {page: page.read_text() for page in [ROOT / "README.md", *(ROOT / "docs").glob("*.md")]}
MANUAL = "\n".join(PAGES.values())


def test_every_command_setting_route_and_tool_is_documented():
    names = [
        *(f"`backstory {command}" for command in COMMANDS),
        *(f"`BACKSTORY_{setting.upper()}`" for setting in Settings.model_fields),
        *(f"{path.removeprefix('/volundr')}`" for operation in OPERATIONS for path in operation.paths),
        *(f"`{operation.name}`" for operation in OPERATIONS if operation.tool),
    ]
    placeholder = re.compile(r"\{\w+\}")
    assert [name for name in names if placeholder.sub("{}", name) not in placeholder.sub("{}", MANUAL)] == []


@pytest.mark.parametrize("page", PAGES, ids=lambda page: page.name)
def test_links_lead_somewhere(page):
    for target, heading in re.findall(r"\]\((?!http)([^)#]*)#?([^)]*)\)", PAGES[page]):
        linked = (page.parent / target).resolve() if target else page
        assert linked.exists(), target
        headings = re.findall(r"^#+ (.*)", PAGES.get(linked, ""), re.MULTILINE)
        assert not heading or heading in [
            re.sub(r"[^\w -]", "", text).lower().replace(" ", "-") for text in headings
        ]


def test_every_command_has_help_with_an_example(tmp_path):
    script = (
        "import sys\nfrom api.cli.main import main\n"
        "for name in sys.argv[1:]:\n"
        "    sys.argv = ['backstory', name, '--help']\n"
        "    try: main()\n"
        "    except SystemExit: print('\\0')\n"
    )
    python = Path(BACKSTORY).with_name("python")
    done = subprocess.run(
        [python, "-c", script, *COMMANDS], env=environment(tmp_path), capture_output=True, text=True
    )
    pages = dict(zip(COMMANDS, done.stdout.split("\0")[:-1], strict=True))
    assert [name for name, text in pages.items() if "Example" not in text] == []


def test_the_api_pages_example_works(start_server):
    server = start_server()
    script = re.search(r"```sh\n(.*?)```", PAGES[ROOT / "docs" / "api.md"], re.DOTALL)[1]
    script = script.replace(":8765", f":{server.port}").replace("curl ", "curl -sf --noproxy '*' ")
    assert '"prompt":"fix the build"' in subprocess.check_output(["sh", "-ec", script], text=True)


def test_the_digest_worker_of_the_guide_prints_each_turn_once(start_server, tmp_path):
    server = start_server()
    script = re.search(r"```python\n(.*?)```", PAGES[ROOT / "docs" / "guides.md"], re.DOTALL)[1]
    command = [Path(BACKSTORY).with_name("python"), "-c", script.replace(":8765", f":{server.port}")]
    for prompt in ("first", "second"):
        server.api().post("/terminal-logs", event_type="user_prompt", content=prompt)
        printed = subprocess.check_output(command, cwd=tmp_path, env={"no_proxy": "*"}, text=True)
        assert printed == f"User: {prompt}\n"
