"""The edits that added or removed a text, as `git log -S` finds commits."""

from collections.abc import AsyncIterator
from typing import Annotated

from msgspec import Meta
from msgspec.structs import asdict

from ingest.content.paths import file_name, normal_path, path_matches
from ingest.events.base import Place
from ingest.events.fields import FilePath
from ingest.refusals import InvalidError
from projections.queries.authorship import authorless
from projections.queries.blame.lines import is_imported
from projections.queries.changes import StoredChange, change_of
from projections.queries.files import Repository
from projections.queries.listing import Limit, Question
from projections.queries.reasons import Reason, reasons_behind
from projections.queries.replies import TextChange, TextHistory
from projections.queries.review.commands import deletions_after
from projections.queries.scope import END, Scope, queries_beside
from projections.queries.sessions import sessions_by_id
from projections.queries.wording import excerpt
from projections.views.sessions import canonical_tool

SQL = queries_beside(__file__)
_PAGE = 500

# An edit, how much more often the text occurs after it, and a line that has the text.
_Found = tuple[StoredChange, int, str]


class TextQuestion(Question, kw_only=True):
    text: Annotated[str, Meta(max_length=10_000, description="Exact text, on one line or several.")]
    file_paths: Annotated[
        list[FilePath], Meta(max_length=100, description="Only these files or folders.")
    ] = []  # noqa: RUF012
    place: Annotated[Place, Meta(description="Only the repository of this clone.")] | None = None
    limit: Limit = 50


async def find_text_changes(scope: Scope, question: TextQuestion) -> TextHistory:
    """List the edits that changed how often a text occurs in a file, newest first, with their requests."""
    text = question.text.replace("\r\n", "\n").encode()
    if not text.strip():
        raise InvalidError("`text` is blank")
    found: list[_Found] = []
    async for change in _candidates(scope, question, max(text.split(b"\n"), key=len)):
        # A text can reach past the lines that changed, so their neighbours are counted on both sides.
        after, before = change.sides(scope, with_neighbours=True)
        if growth := after.count(text) - before.count(text):
            found.append((change, growth, _line_with(text, after if growth > 0 else before)))
            found[-2:] = [] if _is_rename(*found[-2:]) else found[-2:]
        if len(found) > question.limit + 1:
            break
    found += await _deletions(scope, found)
    found.sort(key=lambda each: (each[0].at, each[0].position), reverse=True)
    changes = [change for change, _, _ in found[: question.limit]]
    sessions = await sessions_by_id(scope, (change.session for change in changes))
    no_agents = await authorless(scope, changes)
    edits = []
    for (change, growth, line), reason in zip(found, await reasons_behind(scope, changes), strict=False):
        session = sessions.get(change.session or "")
        edits.append(
            TextChange(
                **asdict(change_of(change)),
                **(Reason() if change.id in no_agents else reason).as_fields(500),
                action="added" if growth > 0 else "removed",
                line=line,
                author=session.author if session else change.actor,
                ai_tool=canonical_tool(change.edit.ai_tool) or (session.ai_tool if session else None),
            )
        )
    return TextHistory(text=question.text, changes=edits, has_more=len(found) > question.limit)


async def _candidates(scope: Scope, question: TextQuestion, line: bytes) -> AsyncIterator[StoredChange]:
    """The edits of the wanted files that hold the line, newest first."""
    place = question.place
    root = normal_path(place.root) if place and place.root else None
    repository = await Repository.around(scope, f"{root}/.", place) if root else None
    wanted = [normal_path(path).rstrip("/") for path in question.file_paths]
    before, position = END, 0
    while rows := await scope.fetch(
        SQL["holding"], line=line, before=before, before_position=position, limit=_PAGE
    ):
        changes = list(map(StoredChange.of, rows))
        names = await repository.names(scope, {each.file.path for each in changes}) if repository else None
        for change in changes:
            path = change.file.path
            if names is None or path in names:
                spellings = [path, f"{root}/{names[path]}"] if names else [path]
                if not wanted or any(_lies_in(each, one) for each in spellings for one in wanted):
                    yield change
        if len(rows) < _PAGE:
            return
        before, position = changes[-1].at, changes[-1].position


async def _deletions(scope: Scope, found: list[_Found]) -> list[_Found]:
    """The imported commands that deleted a file which had just gained the text. They left no edit."""
    newest = {each[0].file.path: each for each in reversed(found)}
    gains = [each for each in newest.values() if each[1] > 0 and is_imported(each[0])]
    deletions = await deletions_after(scope, [change for change, _, _ in gains])
    losses = [
        (deletions[change.id], -growth, line) for change, growth, line in gains if change.id in deletions
    ]
    # Copies of one file in several clones have one deletion.
    return list({(each[0].id, file_name(each[0].file.path)): each for each in losses}.values())


def _is_rename(*edits: _Found) -> bool:
    """A rename is recorded as a deletion and an addition, between which the text only changes its file."""
    (one, growth, _), (other, others_growth, _) = edits[0], edits[-1]
    is_one_call = one.edit.tool_use_id == other.edit.tool_use_id
    return is_one_call and growth == -others_growth and bool(one.edit.moved_from or other.edit.moved_from)


def _lies_in(path: str, wanted: str) -> bool:
    return path_matches(path, wanted) or path.startswith(f"{wanted}/")


def _line_with(text: bytes, content: bytes) -> str:
    at = content.index(text)
    start = max(content.rfind(b"\n", 0, at) + 1, at - 60)
    return excerpt(content[start : at + 800].lstrip().partition(b"\n")[0].decode(errors="replace"), 200)
