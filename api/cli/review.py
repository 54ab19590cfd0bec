"""A change as the requests that made it, for a terminal."""

import os
import sys
from collections.abc import Iterator, Sequence
from functools import partial
from typing import Annotated, Literal

from cyclopts import Parameter

from api.cli.terminal import (
    BOLD,
    CYAN,
    DIM,
    GREEN,
    NO_PROMPT,
    RED,
    JsonFlag,
    labelled,
    local_time,
    one_line,
    plain,
    print_json,
    quoted,
    styled,
)
from api.client.connection import connect_in, page_of_edit
from api.client.file_history import where_searched
from api.client.revisions import required_worktree
from api.review.assembly import Hunk, Rename, Review, ReviewedRequest, changed_files, line_count, review_of
from api.review.diff import span_named
from api.review.formats import agent_trace, markdown, totals
from projections.queries.wording import agent_of


def review(
    span: Annotated[str | None, Parameter(name="BASE..HEAD")] = None,
    /,
    *,
    form: Annotated[Literal["text", "json", "markdown", "agent-trace"], Parameter(name="--format")] = "text",
    json: JsonFlag = False,
) -> None:
    """Show a change as the requests that made it, and then the lines that no agent wrote.

    Example: `backstory review main..HEAD --format markdown`

    Args:
        span: A range, a branch or one commit. By default, this branch and its uncommitted work.
        form: `markdown` suits a pull request's description, and `agent-trace` follows that open format.
    """
    worktree = required_worktree(os.getcwd())
    ends = span_named(worktree, span)
    files = changed_files(worktree, ends)
    with connect_in() as client:
        found = review_of(client, worktree, ends, files)
    hint = plain(where_searched(client, found.space, found.unlinked_folders))
    hints = [hint] if found.space and not found.requests else []
    if form == "agent-trace":
        print_json(agent_trace(found, partial(page_of_edit, client)))
    elif json or form == "json":
        print_json(found)
    elif form == "markdown":
        print(plain(markdown(found)))
    else:
        print(*_rows(found, hints), sep="\n")
    if hints and form in ("markdown", "agent-trace"):  # what is published must not name local folders
        print(hint, file=sys.stderr)


def _rows(found: Review, hints: list[str]) -> Iterator[str]:
    head = "the working tree" if found.uncommitted else (found.head or "")[:7]
    yield f"From {(found.base or 'nothing')[:7]} to {head}. {totals(found)}"
    yield from hints
    for number, request in enumerate(found.requests, 1):
        title = "Moved from an earlier request" if request.earlier else f"Request {number}"
        yield from _heading(title, request.hunks, request.removed)
        yield from quoted(request.request or NO_PROMPT)
        yield ""
        yield from (row for label, text in _facts(request) if text for row in labelled(label, text, 6))
        yield from _diff(request.hunks, request.removed, request.renamed)
    if found.unattributed or found.unattributed_removed or found.unattributed_renamed:
        yield from _heading("By no recorded agent", found.unattributed, found.unattributed_removed)
        yield from _diff(found.unattributed, found.unattributed_removed, found.unattributed_renamed)
    notes = [
        f"{one_line(each.file_path, 300)} changed its mode from {each.old_mode} to {each.mode}."
        for each in found.changed_modes
    ]
    notes += (
        f"{one_line(name, 300)} is a binary file, which has no lines to trace." for name in found.binary_files
    )
    if notes:
        yield from ("", *notes)


def _heading(title: str, added: Sequence[Hunk], removed: Sequence[Hunk]) -> list[str]:
    return ["", styled(f"{title}  +{line_count(added):,} -{line_count(removed):,}", BOLD)]


def _facts(request: ReviewedRequest) -> list[tuple[str, str | None]]:
    tests = [f"{run.outcome}: {run.command}" for run in request.tests]
    spent = [f"${float(request.cost):,.2f}"] if request.cost else []
    return [
        ("proposed", request.proposal),
        ("then", "\n".join(request.prompts)),
        *(("asked", f"{reply.question}\n→ {reply.answer}") for reply in request.answers),
        ("by", f"{request.author}, {local_time(request.timestamp)}"),
        ("agent", agent_of(request.ai_tool, request.model)),
        ("session", request.session_id),
        ("tests", "\n".join(tests) or ("" if request.earlier else "none on record")),
        ("cost", ", ".join([*spent, f"{request.tokens:,} tokens"]) if request.tokens else None),
        ("left", "\n".join(request.unfinished)),
    ]


def _diff(added: Sequence[Hunk], removed: Sequence[Hunk], renamed: Sequence[Rename]) -> Iterator[str]:
    """The renames. Then for each file what went, numbered as in the base, and what came."""
    for index, rename in enumerate(renamed):
        names = one_line(f"{rename.old_file_path} → {rename.file_path}", 600)
        yield "\n" * (index == 0) + f"  renamed {styled(names, CYAN)}"
    signed = [*(("-", RED, hunk) for hunk in removed), *(("+", GREEN, hunk) for hunk in added)]
    path = None
    for sign, colour, hunk in sorted(signed, key=lambda each: each[2].file_path):
        if path != (path := hunk.file_path):
            yield "\n  " + styled(one_line(path, 300), CYAN)
        texts = hunk.lines or ["(private)"] * line_count([hunk])
        for number, text in enumerate(texts, hunk.start_line):
            yield styled(f"  {number:>5} ", DIM) + styled(f"{sign} {plain(text)}", colour)
