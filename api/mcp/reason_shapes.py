"""The shapes of `blame_file` and `explain_change`, which give each request once."""

from collections import Counter
from collections.abc import Iterable, Iterator, Sequence
from functools import reduce
from itertools import chain, groupby
from operator import or_

from api.mcp.replies import Json, fewer, given, marked, without
from projections.queries.wording import shortened, without_middle

WHOLE = 10**9  # as a length, it shortens nothing
SHORT_CHARS = 250  # the least of a prompt or request that still tells much
_LENGTHS = (WHOLE, 500, SHORT_CHARS)


class _Once:
    """Gives a text that will come up again a number, and from then on the number alone."""

    def __init__(self, texts: Iterable[str | None], chars: int) -> None:
        self._counts, self._chars = Counter(texts), chars
        self._numbers: dict[str, int] = {}

    def __call__(self, name: str, text: str | None) -> Json:
        if text in self._numbers:
            return {f"{name}_number": self._numbers[text]}
        said = {name: text and without_middle(text, self._chars)}
        if text and self._counts[text] > 1:
            self._numbers[text] = len(self._numbers) + 1
            return self(name, text) | said
        return said


def blame_shapes(reply: Json, arguments: Json) -> Iterator[Json]:
    lines = reply["lines"]
    if arguments.get("line_number"):
        yield from (reply | {"lines": [line_story(line, chars) for line in lines]} for chars in _LENGTHS)
        return
    heading = without(reply, "lines", "space")
    yield heading | _ranges_by_request(lines, WHOLE)
    note = "Requests are shortened; `line_number` gives one line's whole story."
    for chars in (SHORT_CHARS, 140):
        yield marked(heading | _ranges_by_request(lines, chars), note)
    count = len(lines)
    while count := count * 4 // 5:
        rest = f"{note} For the lines after these, give `start_line` {lines[count]['line']}."
        yield marked(heading | _ranges_by_request(lines[:count], 140), rest)


def _ranges_by_request(lines: Sequence[Json], chars: int) -> Json:
    sessions: dict[tuple[str, ...], dict[str | None, list[Json]]] = {}
    facts = ("session_id", "author", "ai_tool", "model")
    for line in lines:
        if line["evidence"] != "none":
            requests = sessions.setdefault(tuple(line[fact] for fact in facts), {})
            requests.setdefault(line["request"] or line["prompt"], []).append(line)
    once = _Once(chain.from_iterable(sessions.values()), chars)
    return {
        "sessions": [
            dict(zip(facts, session, strict=True))
            | {"requests": [once("request", text) | _lines_of_request(own) for text, own in requests.items()]}
            for session, requests in sessions.items()
        ],
        "unattributed_lines": _ranges(line for line in lines if line["evidence"] == "none"),
    }


def _lines_of_request(lines: list[Json]) -> Json:
    return given(
        lines=_ranges(line for line in lines if line["evidence"] == "exact"),
        inferred_lines=_ranges(line for line in lines if line["evidence"] == "inferred"),
        commits=list(dict.fromkeys(line["commit"][:10] for line in lines if line["commit"])),
        timestamp=max(line["timestamp"] for line in lines),
    )


def _ranges(lines: Iterable[Json]) -> str:
    """Such as `1-12,15`."""
    runs = groupby(enumerate(line["line"] for line in lines), lambda pair: pair[1] - pair[0])
    numbers = ([number for _, number in run] for _, run in runs)
    return ",".join(f"{run[0]}-{run[-1]}" if run[1:] else str(run[0]) for run in numbers)


def line_story(line: Json, chars: int) -> Json:
    """One blamed line. Each of its forms gives only the facts in which it differs from the form above."""
    texts = ("text", "prompt", "request", "earlier_request", "proposal", "explanation")
    story = line | {name: without_middle(line[name], chars * 4) for name in texts if line.get(name)}
    if history := line.get("history"):
        story["history"] = [
            {"text": shortened(form["text"], chars), "action": form["action"]}
            | {
                name: shortened(form[name], chars) if form[name] else None
                for name in ("change_id", "session_id", "ai_tool", "timestamp", "request")
                if form[name] != above[name]
            }
            for above, form in zip([line, *history], history, strict=False)
        ]
    return story


def explanation_shapes(reply: Json, _: Json) -> Iterator[Json]:
    groups, line = reply["code_changes_by_terminal"], reply["line"]
    whole = _with_prompts_once(groups, WHOLE)
    yield reply | {"code_changes_by_terminal": whole, "line": line and line_story(line, WHOLE)}
    turns = [(group, turn) for group in groups for turn in _edits_by_prompt(group["edits"])]

    def brief(chars: int, count: int) -> Json:
        kept = groupby(turns[:count], lambda pair: pair[0])
        folded = [group | {"edits": [turn for _, turn in own]} for group, own in kept]
        commits = reply["git_commits"][: max(count // 2, 1)]
        body = {
            "code_changes_by_terminal": _with_prompts_once(folded, chars),
            "git_commits": [_commit_heading(commit) for commit in commits],
            "line": line and line_story(line, SHORT_CHARS),
            "related_decisions": [without(each, "content") for each in reply["related_decisions"][:count]],
            "has_more": reply["has_more"] or count < len(turns),
        }
        note = (
            "A prompt's edits are summed in the entry of its last, and commits have only their subjects. "
            "`list_code_changes` and `list_git_commits` give them all, and `max_chars` more of this."
        )
        return marked(reply | body, note)

    everything = max(len(turns), 2 * len(reply["git_commits"]), len(reply["related_decisions"]))
    yield from (brief(chars, everything) for chars in _LENGTHS)
    yield from (brief(SHORT_CHARS, count) for count in fewer(everything))


def _with_prompts_once(groups: list[Json], chars: int) -> list[Json]:
    def texts(edit: Json) -> Json:
        is_in_prompt = (edit["request"] or "").rstrip("…") in (edit["prompt"] or "")
        return {"prompt": edit["prompt"]} | ({} if is_in_prompt else {"request": edit["request"]})

    def said(edit: Json) -> Json:
        parts = (once(name, text) for name, text in texts(edit).items())
        return reduce(or_, parts, without(edit, "prompt", "request"))

    once = _Once(
        (text for group in groups for edit in group["edits"] for text in texts(edit).values()), chars
    )
    return [group | {"edits": [said(edit) for edit in group["edits"]]} for group in groups]


def _edits_by_prompt(edits: list[Json]) -> Iterator[Json]:
    for _, run in groupby(edits, lambda edit: (edit["prompted_at"], edit["prompt"])):
        own = list(run)
        yield {name: own[0][name] for name in ("id", "timestamp", "prompt", "request")} | {
            "edit_count": len(own),
            "lines_added": sum(edit["lines_added"] for edit in own),
            "lines_removed": sum(edit["lines_removed"] for edit in own),
        }


def _commit_heading(commit: Json) -> Json:
    return {"id": commit["id"], "message": _subject(commit), "timestamp": commit["timestamp"]}


def _subject(commit: Json) -> str:
    return shortened(commit["message"].partition("\n")[0], 120)
