"""The prompt, edit and commit behind one line."""

from typing import Any

from litestar import get

from api.web.browser import AnyRequest
from api.web.diffs import shown_around
from api.web.highlighting import Highlighter
from api.web.rendering import Page, render
from api.web.visit import open_visit
from ingest.events.fields import FilePath, Id
from ingest.refusals import NotFoundError
from ingest.routes.requests import Fields
from projections.queries.blame.blame import BlameQuestion, LineNumber, blame_of
from projections.queries.blame.tracing import Traced, trace
from projections.queries.changes import change_by_id
from projections.queries.commits import CommitsQuestion, list_git_commits
from projections.queries.listing import MAX_LIMIT
from projections.queries.scope import Scope
from projections.queries.sessions import sessions_by_id

_COLOUR_SECONDS = 0.03


class LineAddress(Fields, kw_only=True):
    path: FilePath
    version: Id | None = None
    line: LineNumber | None = None


@get("/file/line")
async def line_part(request: AnyRequest) -> Page:
    visit = await open_visit(request)
    address = visit.asked(LineAddress)
    traced = await trace(visit.scope, address.path, None, None, address.version)
    return render(request, "line.html", story=await story_of(visit.scope, traced, address.line or 1))


async def story_of(scope: Scope, traced: Traced, number: int) -> dict[str, Any]:
    question = BlameQuestion(file_path=traced.path, line_number=number)
    if not (lines := (await blame_of(scope, traced, question)).lines):
        raise NotFoundError("the record does not show that line")
    line = lines[0]
    if not line.change_id:
        return {"line": line}
    change = await change_by_id(scope, line.change_id)
    return {
        "line": line,
        "change": change,
        "diff": await shown_around(scope, Highlighter(_COLOUR_SECONDS), change, line.text, line.line),
        "session": (await sessions_by_id(scope, [line.session_id])).get(line.session_id or ""),
        "commit_message": line.commit and await _commit_message(scope, line.commit, change.file.path),
    }


async def _commit_message(scope: Scope, commit_id: str, path: str) -> str | None:
    found = await list_git_commits(scope, CommitsQuestion(hours_ago=0, limit=MAX_LIMIT, file_path=path))
    return next((commit.message for commit in found.commits if commit.id == commit_id), None)
