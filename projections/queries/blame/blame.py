"""`blame_file`: its question, and its answer from traced lines."""

from typing import Annotated, ClassVar, Literal

from msgspec import UNSET, Meta

from ingest.content.patches import count_lines, split_lines
from ingest.events.base import Place
from ingest.limits import MAX_BLAMED_LINES
from ingest.refusals import InvalidError, TooLargeError
from ingest.routes.changes import file_content
from projections.queries.blame.causes import causes_of
from projections.queries.blame.forms import forms_of
from projections.queries.blame.lines import Line, content_of
from projections.queries.blame.rebuilding import UNKNOWN
from projections.queries.blame.tracing import Traced, trace
from projections.queries.changes import ChangeId
from projections.queries.listing import Question, WantedPath
from projections.queries.replies import Blame, BlamedLine, Form
from projections.queries.scope import Scope

PROMPT_CHARS = 500

LineNumber = Annotated[int, Meta(ge=1, le=1_000_000_000, description="A line, from 1.")]


class BlameQuestion(Question, kw_only=True):
    may_be_empty: ClassVar[frozenset[str]] = frozenset({"content", "content_base64"})

    file_path: WantedPath
    line_number: Annotated[LineNumber, Meta(description="One line, with its earlier forms.")] | None = None
    start_line: LineNumber = 1
    end_line: LineNumber | None = None
    change_id: Annotated[ChangeId, Meta(description="Blame the file as this edit left it.")] | None = None
    content: Annotated[str, Meta(description="The file as it is now, if that may differ.")] | None = None
    content_base64: Annotated[bytes, Meta(description="`content`, for any bytes.")] | None = None
    place: Annotated[Place, Meta(description="The clone that holds the file.")] | None = None


async def blame_file(scope: Scope, question: BlameQuestion) -> Blame:
    """Get the prompt, session, agent and commit behind each line of a file. Use it before changing code
    whose purpose is unclear. `line_number` adds that line's earlier forms. Evidence `none` means that no
    recorded agent wrote the line."""
    content = _given_content(question)
    traced = await trace(scope, question.file_path, content, question.place, question.change_id)
    return await blame_of(scope, traced, question, is_given=content is not None)


async def blame_of(scope: Scope, traced: Traced, question: BlameQuestion, *, is_given: bool = False) -> Blame:
    """With `is_given` the reader sent the content, so none of it is masked."""
    first, last = question.line_number or question.start_line, question.line_number or question.end_line
    if first > max(len(traced.lines), not question.line_number):
        raise InvalidError(f"{question.file_path} has no line {first}: it ends at line {len(traced.lines)}")
    if last and last < first:
        raise InvalidError("`end_line` comes before `start_line`")
    whole = content_of(traced.lines)
    senders = traced.record.senders
    texts = _shown_lines(whole if is_given else scope.reveal(whole, *senders))
    lines = traced.lines[first - 1 : last]
    forms = forms_of(lines[0]) if question.line_number else []
    edits = [*(line.author for line in lines), *(form.by for form in forms)]
    causes = await causes_of(scope, edits, traced.record.files, None if forms else PROMPT_CHARS)
    entries = [
        BlamedLine(number, text, _evidence(line), traced.seen_in(line) or UNSET, **causes[id(line.author)])
        for number, (line, text) in enumerate(zip(lines, texts[first - 1 :], strict=False), first)
        if line.text != UNKNOWN or is_given
    ]
    if forms and entries:
        # The middle of a key is not recognisable alone, so a masked line shows no other form.
        is_secret = split_lines(scope.reveal(whole, *senders))[first - 1 : first] != [lines[0].text]
        entries[0].history = [
            Form(
                entries[0].text if is_secret else _shown_lines(scope.reveal(form.text, *senders))[0],
                form.action,
                form.by.edit.path if form.by else None,
                **causes[id(form.by)],
            )
            for form in forms
        ]
    return Blame(
        file_path=traced.path,
        space=scope.space,
        earlier_names=traced.earlier_names,
        line_count=len(traced.lines),
        partial=not traced.is_whole,
        lines=entries,
    )


def _given_content(question: BlameQuestion) -> bytes | None:
    content = question.content_base64 if question.content is None else question.content.encode()
    if content is None:
        return None
    if question.change_id:
        raise InvalidError("give `content` or `change_id`, not both")
    if count_lines(file_content(content, "content")) > MAX_BLAMED_LINES:
        raise TooLargeError(f"a blame covers at most {MAX_BLAMED_LINES:,} lines")
    return content


def _shown_lines(content: bytes) -> list[str]:
    return content.decode("utf-8-sig", errors="replace").replace("\r\n", "\n").split("\n")


def _evidence(line: Line) -> Literal["exact", "inferred", "none"]:
    return "none" if line.author is None else "exact" if line.exact else "inferred"
