"""A language server that shows a line's request on hover.

A buffer is blamed in the background when it opens and after typing pauses. A hover answers from the last
blame, and finds its line there by comparing the two texts.
"""

import asyncio
import logging
import re
import textwrap
import threading
import time
from concurrent.futures import Future
from contextlib import suppress
from importlib.metadata import version
from pathlib import Path

from lsprotocol import types
from pygls.lsp.server import LanguageServer
from pygls.uris import to_fs_path

from api.client.connection import page_of_edit
from api.client.file_history import may_send
from api.client.working_file import LineOnDisk, blame_on_disk
from ingest.capture.client import Client
from ingest.capture.clones.arrival import link_on_arrival
from ingest.capture.preferences import destination_of
from ingest.content.patches import follow_line, make_patch, reverse_patch
from projections.queries.wording import agent_of, code_span, said_after_request, without_middle
from sql.errors import BackstoryError

_TYPING_PAUSE = 0.4
_FRESH_SECONDS = 10  # a commit or an import changes the answer, though not the buffer
_LONGEST_WAIT = 3  # of a hover that has no answer yet
_SERVER_PATIENCE = 20
_WIDTH = 80

_at_once = threading.Semaphore(2)  # an editor may restore dozens of buffers


class _Blamed:
    """The blame of one text, and the way to its page."""

    def __init__(self, text: bytes, lines: list[LineOnDisk], client: Client) -> None:
        self.text, self.lines, self.client = text, lines, client

    def line_in(self, text: bytes, index: int) -> LineOnDisk | None:
        """The blame of a line of a later text, unless that line was typed or changed since."""
        patch = make_patch(self.text, text) if text != self.text else []
        earlier, is_same = follow_line(reverse_patch(patch), index)
        return self.lines[earlier] if is_same and earlier < len(self.lines) else None


class _Buffer:
    def __init__(self, path: str, text: str) -> None:
        self.path, self.text = path, text.encode(errors="replace")
        self._blamed: _Blamed | None = None
        self._asking: asyncio.Future[_Blamed | None] | None = None
        self._asked_at = 0.0
        self._timer: asyncio.TimerHandle | None = None

    def typed(self, text: str) -> None:
        self.text = text.encode(errors="replace")
        self._refresh_after_pause()

    def _refresh_after_pause(self) -> None:
        self.stop()
        self._timer = asyncio.get_running_loop().call_later(_TYPING_PAUSE, self.refresh)

    def stop(self) -> None:
        if self._timer:
            self._timer.cancel()

    def refresh(self) -> None:
        if self._asking:
            return
        text, answer = self.text, Future[_Blamed | None]()
        self._asking, self._asked_at = asyncio.wrap_future(answer), time.monotonic()
        self._asking.add_done_callback(lambda done: self._answered(text, done))
        # A daemon thread, so that a server that hangs does not keep the editor from closing.
        threading.Thread(target=_blame_into, args=(answer, self.path, text), daemon=True).start()

    def _answered(self, text: bytes, done: asyncio.Future[_Blamed | None]) -> None:
        self._asking, self._blamed = None, None if done.cancelled() else done.result()
        if text != self.text:
            self._refresh_after_pause()

    async def line(self, index: int) -> tuple[LineOnDisk, Client] | None:
        if not self._known(index) and (not self._blamed or self._was_reloaded()):
            await self._wait_for_blame()
        elif time.monotonic() - self._asked_at > _FRESH_SECONDS:
            self.refresh()
        line = self._known(index)
        return (line, self._blamed.client) if line and line.change_id and self._blamed else None

    def _known(self, index: int) -> LineOnDisk | None:
        return self._blamed.line_in(self.text, index) if self._blamed else None

    def _was_reloaded(self) -> bool:
        """Whether the buffer changed along with its file, as when an agent writes it, and not by typing."""
        with suppress(OSError):
            return self._blamed is not None and self._blamed.text != self.text == Path(self.path).read_bytes()
        return False

    async def _wait_for_blame(self) -> None:
        self.refresh()
        if self._asking:
            await asyncio.wait(
                [self._asking], timeout=max(self._asked_at + _LONGEST_WAIT - time.monotonic(), 0)
            )


def _blame_into(answer: Future[_Blamed | None], path: str, text: bytes) -> None:
    """It never starts the server, and sends it only a file that capture would send."""
    blamed = None
    try:
        with _at_once, suppress(BackstoryError, OSError):
            to = destination_of(path)
            with Client(to.url, to.token, to.space, patience=_SERVER_PATIENCE) as client:
                if may_send(client, path):
                    link_on_arrival(client, path)
                    blamed = _Blamed(text, blame_on_disk(client, path, {}, unsaved=text).lines, client)
    finally:
        answer.set_result(blamed)


def _markdown(line: LineOnDisk, client: Client) -> str:
    """Recorded text stands in a code block or span, so that it stays text."""
    parts = [line.request or "(no prompt recorded)"]
    parts += (f"{label}: {without_middle(text, 300)}" for label, text in said_after_request(line))
    said = "\n\n".join(textwrap.fill(" ".join(part.split()), _WIDTH) for part in parts)
    fence = "`" * max([3, *(len(run) + 1 for run in re.findall("`+", said))])
    when = f"{line.timestamp.astimezone():%Y-%m-%d %H:%M}" if line.timestamp else ""
    commit = code_span(f"{line.commit[:7]} {line.commit_subject or ''}") if line.commit else "not committed"
    facts = [
        code_span(agent_of(line.ai_tool, line.model)),
        f"{when}, for {code_span(line.author or '')}",
        commit,
    ]
    page = line.session_id and line.change_id and page_of_edit(client, line.session_id, line.change_id)
    return f"{fence}text\n{said}\n{fence}\n\n{' · '.join(facts)}" + (
        f"\n\n[Open in Backstory]({page})" if page else ""
    )


def serve_lsp() -> None:
    logging.getLogger("pygls").setLevel(logging.CRITICAL)  # editors show a server's error stream as errors
    server = LanguageServer(
        "backstory", version("backstory"), text_document_sync_kind=types.TextDocumentSyncKind.Full
    )
    buffers: dict[str, _Buffer] = {}

    @server.feature(types.TEXT_DOCUMENT_DID_OPEN)
    def opened(params: types.DidOpenTextDocumentParams) -> None:
        document = params.text_document
        if path := to_fs_path(document.uri):
            buffers[document.uri] = _Buffer(path, document.text)
            buffers[document.uri].refresh()

    @server.feature(types.TEXT_DOCUMENT_DID_CHANGE)
    def changed(params: types.DidChangeTextDocumentParams) -> None:
        if buffer := buffers.get(uri := params.text_document.uri):
            buffer.typed(server.workspace.get_text_document(uri).source)

    @server.feature(types.TEXT_DOCUMENT_DID_CLOSE)
    def closed(params: types.DidCloseTextDocumentParams) -> None:
        if buffer := buffers.pop(params.text_document.uri, None):
            buffer.stop()

    @server.feature(types.TEXT_DOCUMENT_HOVER)
    async def hover(params: types.HoverParams) -> types.Hover | None:
        buffer = buffers.get(params.text_document.uri)
        if buffer and (found := await buffer.line(params.position.line)):
            return types.Hover(types.MarkupContent(types.MarkupKind.Markdown, _markdown(*found)))
        return None

    server.start_io()
