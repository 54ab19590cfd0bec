"""How each tool says its REST reply to an agent.

A shape yields ever shorter ways to say one reply, and the first that fits is sent. They begin by saying
things once. Only then do they shorten texts or leave items out, and say how to get the rest.
"""

from collections import Counter
from collections.abc import Callable, Iterable, Iterator, Sequence
from functools import reduce
from itertools import chain, groupby
from operator import or_
from typing import Any

from ingest.content.paths import file_name
from projections.queries.wording import excerpt, shortened, without_middle

Json = dict[str, Any]
Shape = Callable[[Any, Json], Iterator[Any]]  # from the reply and the call's arguments

_WHOLE = 10**9
SHORT_CHARS = 250  # the least of a prompt or request that still tells much
_LENGTHS = (_WHOLE, 500, SHORT_CHARS)
_WHOLE_LOG = (
    "For a whole log, give `list_terminal_logs` its `session_id`, its timestamp as `end_date`, `limit` 1 "
    "and enough `max_chars`."
)
_SNIPPET_BEFORE, _SNIPPET_CHARS = 80, 300


def marked(reply: Any, note: str) -> Json:
    body = reply if isinstance(reply, dict) else {"items": reply}
    notes = " ".join(filter(None, (body.get("truncation"), note)))
    return {"truncated": True, "truncation": notes} | _without(body, "truncation")


def _without(item: Json, *names: str) -> Json:
    return {name: value for name, value in item.items() if name not in names}


def _given(**fields: Any) -> Json:
    return {name: value for name, value in fields.items() if value}


def _fewer(count: int) -> Iterator[int]:
    """Ever smaller counts, down to 1."""
    while count > 1:
        yield (count := min(count * 9 // 10, 1000))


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


def _blame(reply: Json, arguments: Json) -> Iterator[Json]:
    lines = reply["lines"]
    if arguments.get("line_number"):
        yield from (reply | {"lines": [line_story(line, chars) for line in lines]} for chars in _LENGTHS)
        return
    heading = _without(reply, "lines", "space")
    yield heading | _ranges_by_request(lines, _WHOLE)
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
    return _given(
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
    texts = ("text", "prompt", "request", "proposal", "explanation")
    story = line | {name: without_middle(line[name], chars * 4) for name in texts if line[name]}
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


def _explanation(reply: Json, _: Json) -> Iterator[Json]:
    groups, line = reply["code_changes_by_terminal"], reply["line"]
    whole = _with_prompts_once(groups, _WHOLE)
    yield reply | {"code_changes_by_terminal": whole, "line": line and line_story(line, _WHOLE)}
    turns = [(group, turn) for group in groups for turn in _edits_by_prompt(group["edits"])]

    def brief(chars: int, count: int) -> Json:
        kept = groupby(turns[:count], lambda pair: pair[0])
        folded = [group | {"edits": [turn for _, turn in own]} for group, own in kept]
        commits = reply["git_commits"][: max(count // 2, 1)]
        body = {
            "code_changes_by_terminal": _with_prompts_once(folded, chars),
            "git_commits": [_commit_heading(commit) for commit in commits],
            "line": line and line_story(line, SHORT_CHARS),
            "related_decisions": [_without(each, "content") for each in reply["related_decisions"][:count]],
            "has_more": reply["has_more"] or count < len(turns),
        }
        note = (
            "A prompt's edits are summed in the entry of its last, and commits have only their subjects. "
            "`list_code_changes` and `list_git_commits` give them all, and `max_chars` more of this."
        )
        return marked(reply | body, note)

    everything = max(len(turns), 2 * len(reply["git_commits"]), len(reply["related_decisions"]))
    yield from (brief(chars, everything) for chars in _LENGTHS)
    yield from (brief(SHORT_CHARS, count) for count in _fewer(everything))


def _with_prompts_once(groups: list[Json], chars: int) -> list[Json]:
    def texts(edit: Json) -> Json:
        is_in_prompt = (edit["request"] or "").rstrip("…") in (edit["prompt"] or "")
        return {"prompt": edit["prompt"]} | ({} if is_in_prompt else {"request": edit["request"]})

    def said(edit: Json) -> Json:
        parts = (once(name, text) for name, text in texts(edit).items())
        return reduce(or_, parts, _without(edit, "prompt", "request"))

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


def _commits(reply: Json, _: Json) -> Iterator[Json]:
    yield reply
    extras = ("is_merge", "parent_hashes", "replaces", "contributing_immorterm_ids")
    commits = [
        _without(commit, *extras)
        | {"message": shortened(commit["message"], 200), "files_changed": commit["files_changed"][:5]}
        for commit in reply["commits"]
    ]
    yield marked(
        reply | {"commits": commits}, "Messages and lists of files are shortened; `git show` has them."
    )


def _changes(reply: Json, _: Json) -> Iterator[Json]:
    yield reply
    yield reply | {"changes": [_without(change, "file_action", "actor") for change in reply["changes"]]}


def _versions(reply: Json, _: Json) -> Iterator[Json]:
    yield reply
    yield reply | {"versions": [_without(version, "file_path") for version in reply["versions"]]}


def _sessions(reply: Json, _: Json) -> Iterator[Json]:
    yield reply
    extras = ("config", "immorterm_id", "terminal_name", "folder", "repo", "actor")
    yield reply | {"sessions": [_without(session, *extras) for session in reply["sessions"]]}


def _logs(reply: Json, _: Json) -> Iterator[Json]:
    yield reply
    for said, printed in ((40_000, 40_000), (10_000, 10_000), (10_000, 500), (1000, 250)):
        logs = [
            _log(log, without_middle(log["content"], said if log["role"] else printed))
            for log in reply["logs"]
        ]
        yield marked(reply | {"logs": logs}, _WHOLE_LOG)


def _log(log: Json, content: str) -> Json:
    """With a part of its content, and less what that part or its session already says."""
    metadata = (
        _without(log["metadata"], "command")
        if log["event_type"] == "command" and log["metadata"]
        else log["metadata"]
    )
    brief = _without(log, "immorterm_id", "session_name", "ai_tool", "role") | {
        "content": content,
        "metadata": metadata,
    }
    return brief if content == log["content"] else brief | {"content_chars": len(log["content"])}


def _search(reply: Json, _: Json) -> Iterator[Json]:
    if all(len(log["content"]) <= _SNIPPET_CHARS for log in reply["logs"]):
        yield reply
    logs = [_snippet(log) for log in reply["logs"]]
    yield marked(reply | {"logs": logs}, f"`content` is the text around the first match. {_WHOLE_LOG}")


def _snippet(log: Json) -> Json:
    content, match_at = log["content"], log["match_at"]
    start = max(min(match_at - _SNIPPET_BEFORE, len(content) - _SNIPPET_CHARS), 0)
    opening = "…" if start else ""
    snippet = opening + shortened(content[start:], _SNIPPET_CHARS)
    return _log(log, snippet) | {"match_at": match_at - start + len(opening)}


def _timeline(reply: Json, arguments: Json) -> Iterator[Json]:
    if not (first := arguments["offset"]):
        yield reply
    events = [_given(**event) | {"t": event["t"]} | _exit(event) for event in reply["events"]]
    note = "Events lack their empty fields."
    is_narrowed = arguments["type"] or arguments["until_t"] is not None
    if not is_narrowed and any(event.get("role") == "user" for event in events):
        events = _events_by_prompt(events)
        note = "Each prompt sums up what followed it; `from_t` and `until_t` give those events one by one."
    events = events[first:]
    overview = reply | {"events": events}
    yield marked(overview, note)
    overview["files"] = sorted(reply["files"], key=lambda file: -file["ins"] - file["del"])[:20]
    overview |= {"commits": reply["commits"][:20], "token_burn": reply["token_burn"][:48]}
    note += " At most 20 files, 20 commits and four hours of `token_burn` are listed; `max_chars` gives more."
    yield marked(overview, note)
    events = [_without(event, "reply") for event in events]
    yield marked(overview | {"events": events}, note)
    for count in _fewer(len(events)):
        rest = f"{note} For later events, give `offset` {first + count}."
        yield marked(overview | {"events": events[:count]}, rest)


def _exit(event: Json) -> Json:
    return {} if event["exit"] is None else {"exit": event["exit"]}


def _events_by_prompt(events: list[Json]) -> list[Json]:
    turns: list[list[Json]] = []
    for event in events:
        if not turns or event.get("role") == "user":
            turns.append([])
        turns[-1].append(event)
    return [_turn(*turn) for turn in turns]


def _turn(opening: Json, *events: Json) -> Json:
    kinds = Counter(event["type"] for event in events)
    replies = [event["label"] for event in events if event.get("role") == "assistant"]
    edited = dict.fromkeys(file_name(event["label"]) for event in events if event["type"] == "file")
    return _without(opening, "role") | _given(
        edits=kinds["file"],
        edited=excerpt(" ".join(edited), 100),
        commands=kinds["terminal"],
        failed=kinds["error"] + sum(bool(event.get("exit")) for event in events),
        commits=[event["hash"][:7] for event in events if event.get("hash")][-5:],
        tokens=sum(event.get("tokens", 0) for event in (opening, *events)),
        reply=replies[-1] if replies else None,
    )


def _chronicles(reply: list[Json], _: Json) -> Iterator[Any]:
    yield reply
    for chars in (1000, 400, 200):
        yield marked([_gist(chronicle, chars) for chronicle in reply], "`get_chronicle` gives one whole.")


def _gist(chronicle: Json, chars: int) -> Json:
    texts = {
        name: shortened(chronicle[name], chars) for name in ("summary", "unfinished_work") if chronicle[name]
    }
    key_changes = [shortened(change, 100) for change in chronicle["key_changes"][: chars // 100]]
    return _without(chronicle, "folder", "title") | texts | {"key_changes": key_changes}


def _reforge(reply: Json, _: Json) -> Iterator[Json]:
    yield reply
    note = "The briefing lacks its middle, which `get_chronicle_chain` gives. The session has been started."
    for chars in (40_000, 20_000, 10_000, 8000, 4000):
        yield marked(reply | {"briefing": without_middle(reply["briefing"], chars)}, note)


def _recall(reply: Json, _: Json) -> Iterator[Json]:
    yield reply
    lists = ("paths_matched", "daily_breakdown", "linked_memories")
    for count in (100, 50, 20, 10, 5):
        note = f"Only the latest {count} paths, days and memories are listed; `max_chars` gives more."
        yield marked(reply | {name: reply[name][:count] for name in lists}, note)


def _revert(reply: Json, arguments: Json) -> Iterator[Json]:
    first = arguments["offset"]
    files = reply["files"][first:]
    yield reply | {"files": files}
    note = (
        "`later_changes` has only the latest of `later_change_count`. For a file with `content_cut`, "
        "call `reconstruct_file` with this `session_id`."
    )
    for chars in (20_000, 5000, 1000, 0):
        brief = [_planned(file, chars) for file in files]
        yield marked(reply | {"files": brief}, note)
    for count in _fewer(len(files)):
        yield marked(
            reply | {"files": brief[:count]}, f"{note} For more files, give `offset` {first + count}."
        )


def _planned(file: Json, chars: int) -> Json:
    """An agent would write a part of a file as if it were the whole, so content is whole or absent."""
    later = [
        {name: change[name] for name in ("id", "session_id", "timestamp")} for change in file["later_changes"]
    ]
    brief = file | {"later_changes": later[:1], "later_change_count": len(later)}
    if len(file["content"] or file.get("content_base64") or "") <= chars:
        return brief
    cut = {"action": "unavailable", "content": None, "exact": False, "content_cut": True}
    return _without(brief, "content_base64") | cut


def _long_text(reply: Json, arguments: Json) -> Iterator[Json]:
    """A file or a diff, in pieces."""
    name = next(name for name in ("diff", "content_base64", "content") if name in reply)
    text, start = reply[name] or "", arguments["offset"]
    if not start:
        yield reply
    flags = {"exact": False, "content_cut": True} if "exact" in reply else {}
    exactness = f" Joined, the pieces are {'' if reply['exact'] else 'not '}exact." if flags else ""
    end = min(len(text), start + 45_000)
    while True:
        rest = f" For the rest, give `offset` {end}." if end < len(text) else ""
        note = f"`{name}` is characters {start} to {end} of {len(text)}.{rest}{exactness}"
        yield marked(reply | {name: text[start:end]} | flags, note)
        if end - start < 100:
            return
        end = start + (end - start) * 19 // 20


SHAPES: dict[str, Shape] = {
    "blame_file": _blame,
    "explain_change": _explanation,
    "get_chronicle_chain": _chronicles,
    "get_code_diff": _long_text,
    "get_timeline": _timeline,
    "list_chronicles": _chronicles,
    "list_code_changes": _changes,
    "list_file_versions": _versions,
    "list_git_commits": _commits,
    "list_sessions": _sessions,
    "list_terminal_logs": _logs,
    "recall_file": _recall,
    "reconstruct_file": _long_text,
    "reforge_chronicle": _reforge,
    "revert_session_changes": _revert,
    "search_terminal_logs": _search,
}
