"""A review for other readers than a terminal: as a pull request's description, and as an Agent Trace."""

from collections import Counter
from collections.abc import Callable, Sequence
from datetime import UTC, datetime
from importlib.metadata import version
from typing import Any
from uuid import uuid4

from api.review.assembly import Hunk, Rename, Review, ReviewedRequest, line_count
from projections.queries.wording import both_ends, code_span, counted

_LISTED_REQUESTS = 12
_LISTED_FILES = 4

# The makers that models.dev names, by the start of a model's name.
_PROVIDERS = {"claude": "anthropic", "gpt": "openai", "codex": "openai", "o1": "openai", "o3": "openai"}
_PROVIDERS |= {"o4": "openai", "gemini": "google", "grok": "xai", "deepseek": "deepseek"}


def totals(review: Review) -> str:
    made = f"Agents wrote {review.agent_lines:,} of {counted(review.added_lines, 'added line')}"
    requests = [request for request in review.requests if not request.earlier]
    costs = [float(request.cost) for request in requests if request.cost]
    at_least = "at least " * (len(costs) < len(requests))
    spent = f" The whole turns cost {at_least}${sum(costs):,.2f}, including any work outside this change."
    return f"{made} for {counted(len(requests), 'request')}.{spent * bool(costs)}" if requests else f"{made}."


def markdown(review: Review) -> str:
    """Every recorded text stands in a code span, so that it stays text."""
    largest = sorted(
        (request for request in review.requests if not request.earlier),
        key=lambda request: -request.added_lines - request.removed_lines,
    )
    listed, rest = largest[:_LISTED_REQUESTS], largest[_LISTED_REQUESTS:]
    parts = ["## Requests behind this change", totals(review)]
    parts += (_section(number, request) for number, request in enumerate(sorted(listed, key=_time), 1))
    if rest:
        added, removed = sum(each.added_lines for each in rest), sum(each.removed_lines for each in rest)
        parts.append(f"And {counted(len(rest), 'smaller request')}: +{added:,} -{removed:,}.")
    if moved := [hunk for request in review.requests if request.earlier for hunk in request.hunks]:
        parts.append(f"**Moved from earlier requests:** {_extent(moved, [])}")
    if review.unattributed or review.unattributed_removed:
        parts.append(f"**By no recorded agent:** {_extent(review.unattributed, review.unattributed_removed)}")
    if review.unattributed_renamed:
        parts.append(f"**Renamed by no recorded agent:** {_renames(review.unattributed_renamed)}")
    if review.changed_modes:
        modes = [f"{each.file_path} ({each.old_mode} → {each.mode})" for each in review.changed_modes]
        parts.append(f"**Changed modes:** {_some(modes, 'file')}")
    if review.binary_files:
        parts.append(f"**Binary files:** {_some(review.binary_files, 'file')}")
    return "\n\n".join(parts)


def _time(request: ReviewedRequest) -> datetime:
    return request.timestamp


def _section(number: int, request: ReviewedRequest) -> str:
    agent = _literal(request.ai_tool or "unknown agent") + (
        f" ({_literal(request.model)})" if request.model else ""
    )
    cost = f", ${float(request.cost):,.2f}" if request.cost else ""
    tests = [f"{_literal(run.command, 80)} {run.outcome}" for run in request.tests[-3:]]
    rows = [
        f"Asked by {_literal(request.author)} of {agent}{cost}",
        f"Agreed to: {_literal(request.proposal, 200)}" if request.proposal else "",
        f"Lines: {_extent(request.hunks, request.removed)}" if request.hunks or request.removed else "",
        f"Renamed: {_renames(request.renamed)}" if request.renamed else "",
        f"Tests: {', '.join(tests) or 'none on record'}",
        f"Unfinished: {_some(request.unfinished, 'item')}" if request.unfinished else "",
    ]
    title = _literal(request.request, 300) if request.request else "No prompt recorded"
    return "\n".join([f"**{number}.** {title}", "", *(f"- {row}" for row in rows if row)])


def _extent(added: Sequence[Hunk], removed: Sequence[Hunk]) -> str:
    sizes: Counter[str] = Counter()
    for hunk in (*added, *removed):
        sizes[hunk.file_path] += line_count([hunk])
    names = [name for name, _ in sizes.most_common()]
    return f"+{line_count(added):,} -{line_count(removed):,} in {_some(names, 'file')}"


def _renames(renames: Sequence[Rename]) -> str:
    return _some([f"{each.old_file_path} → {each.file_path}" for each in renames], "file")


def _some(texts: Sequence[str], noun: str) -> str:
    rest = f" and {counted(len(texts) - _LISTED_FILES, f'more {noun}')}" if len(texts) > _LISTED_FILES else ""
    return ", ".join(map(_literal, texts[:_LISTED_FILES])) + rest


def _literal(text: str, most: int = 100) -> str:
    from ingest.masking.credentials import mask_text  # slow to load, and only this format needs it

    return code_span(both_ends(mask_text(text), most))


def agent_trace(review: Review, link_to: Callable[[str, str], str]) -> dict[str, Any]:
    """A trace record of Agent Trace 0.1.0. `link_to` gives the page of a session and one of its edits."""
    files: dict[str, list[dict[str, Any]]] = {}

    def add(hunks: Sequence[Hunk], conversation: dict[str, Any]) -> None:
        ranges: dict[str, list[dict[str, int]]] = {}
        for hunk in hunks:
            ranges.setdefault(hunk.file_path, []).append(
                {"start_line": hunk.start_line, "end_line": hunk.end_line}
            )
        for path, own in ranges.items():
            files.setdefault(path, []).append(conversation | {"ranges": own})

    for request in (request for request in review.requests if request.hunks):
        model = {"model_id": _model_id(request.model)} if request.model else {}
        url = {"url": link_to(request.session_id, request.change_ids[0])} if request.session_id else {}
        add(request.hunks, url | {"contributor": {"type": "ai", **model}})
    # A line with no edit on record may be a person's, or the work of an agent that nothing recorded.
    add(review.unattributed, {"contributor": {"type": "unknown"}})
    is_committed = review.head and not review.uncommitted
    return {
        "version": "0.1.0",
        "id": str(uuid4()),
        "timestamp": f"{datetime.now(UTC):%Y-%m-%dT%H:%M:%SZ}",
        **({"vcs": {"type": "git", "revision": review.head}} if is_committed else {}),
        "tool": {"name": "backstory", "version": version("backstory")},
        "files": [{"path": path, "conversations": files[path]} for path in sorted(files)],
    }


def _model_id(model: str) -> str:
    provider = _PROVIDERS.get(model.lower().partition("-")[0])
    return (f"{provider}/{model}" if provider else model)[:250]
