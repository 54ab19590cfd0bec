"""Real headless Neovim, with `backstory lsp` attached to one file."""

import json
import shutil
import subprocess

import pytest

from tests.harness.server import BACKSTORY

_PRELUDE = """
local messages, answers = {}, {}
local function note(_, result) table.insert(messages, result.message) end
local start = vim.lsp.start or vim.lsp.start_client
local client = start({
  name = "backstory", cmd = { vim.env.PROGRAM, "lsp" }, handlers = { ["window/showMessage"] = note },
})
vim.lsp.buf_attach_client(0, client)
assert(vim.wait(30000, function() return vim.lsp.get_client_by_id(client).initialized end))

local function hover(line)
  local at = { textDocument = { uri = vim.uri_from_bufnr(0) }, position = { line = line - 1, character = 0 } }
  local began = vim.loop.hrtime()
  local reply = assert(vim.lsp.buf_request_sync(0, "textDocument/hover", at, 30000))[client]
  assert(not reply.error and not reply.err)
  local text = reply.result and reply.result.contents.value or vim.NIL
  table.insert(answers, { text = text, ms = (vim.loop.hrtime() - began) / 1e6 })
  return text ~= vim.NIL
end
"""
_ENDING = """
io.stdout:write(vim.fn.json_encode({ answers = answers, messages = messages }))
"""


def run_neovim(file, script, env):
    """Runs Lua that may call `hover(line)`. Gives each hover's `text` and `ms`, and the messages shown."""
    if not (program := shutil.which("nvim")):
        pytest.skip("Neovim is not installed")
    command = [
        program,
        "--headless",
        "--clean",
        "-n",
        file.name,
        "-c",
        "lua assert(loadstring(vim.env.SCRIPT))()",
    ]
    env = env | {"PROGRAM": str(BACKSTORY), "SCRIPT": _PRELUDE + script + _ENDING}
    options = {"cwd": file.parent, "env": env, "stdin": subprocess.DEVNULL, "timeout": 120}
    done = subprocess.run([*command, "-c", "qa!"], capture_output=True, text=True, **options)
    assert done.stdout, done.stderr
    found = json.loads(done.stdout)
    return found["answers"], found["messages"]
