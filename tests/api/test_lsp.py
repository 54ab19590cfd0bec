"""`backstory lsp` in real Neovim."""

import re
import socket

import pytest

from tests.harness.neovim import run_neovim
from tests.harness.project import Project
from tests.harness.server import free_port, listening


@pytest.fixture
def project(server, tmp_path):
    return Project(server, tmp_path / "shop")


def test_a_hover_follows_its_line_through_unsaved_typing(project):
    project.run("git commit -qam 'Retry calls'")
    script = """
        for _ = 1, 10 do if hover(5) then break end end
        answers = { answers[#answers] }
        hover(1)
        vim.api.nvim_buf_set_lines(0, 0, 0, true, { "import os", "\\f", "" })
        hover(8) hover(5) hover(99)
        vim.api.nvim_buf_set_lines(0, 8, 9, true, { "    while True:" })
        hover(9)
        vim.wait(1500)
        hover(8) hover(9)
    """
    answers, messages = run_neovim(project.folder / "net.py", script, project.env)
    first, *later = [answer["text"] for answer in answers]
    assert (later, messages) == ([None, first, None, None, None, first, None], [])
    commit = project.run("git rev-parse --short=7 HEAD")
    assert all(part in first for part in ("Retry failed requests", "claude-code", f"{commit} Retry calls"))
    assert re.search(r"\d{4}-\d\d-\d\d \d\d:\d\d", first)
    assert "Retry failed requests" in project.server.http.get(re.search(r"\]\((.*)\)", first)[1]).text


def test_it_is_quiet_while_the_server_is_away_and_does_not_start_it(project):
    port = free_port()
    env = {name: value for name, value in project.env.items() if name != "BACKSTORY_URL"}
    answers, messages = run_neovim(project.folder / "net.py", "hover(5)", env | {"BACKSTORY_PORT": str(port)})
    assert (answers[0]["text"], messages, listening(port)) == (None, [], False)


def test_a_server_that_hangs_holds_up_one_hover_at_most(project):
    with socket.create_server(("127.0.0.1", 0)) as silent:
        env = project.env | {"BACKSTORY_URL": f"http://127.0.0.1:{silent.getsockname()[1]}"}
        answers, messages = run_neovim(project.folder / "net.py", "hover(5) hover(5)", env)
    assert ([answer["text"] for answer in answers], messages) == ([None, None], [])
    assert answers[1]["ms"] < answers[0]["ms"]
