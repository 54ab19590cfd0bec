"""How each tool says its REST reply to an agent.

A shape yields ever shorter ways to say one reply, and the first that fits is sent. They begin by saying
things once. Only then do they shorten texts or leave items out, and say how to get the rest.
"""

from collections import Counter
from collections.abc import Callable, Iterator
from typing import Any

from api.mcp.reason_shapes import blame_shapes, explanation_shapes
from api.mcp.replies import Json, fewer, given, marked, size_of, without
from ingest.content.paths import file_name
from projections.queries.wording import excerpt, shortened, without_middle

Shape = Callable[[Any, Json], Iterator[Any]]  # from the reply and the call's arguments

_WHOLE_LOG = (
    "For a whole log, give `list_terminal_logs` its `session_id`, its timestamp as `end_date`, `limit` 1 "
    "and enough `max_chars`."
)
_SNIPPET_BEFORE, _SNIPPET_CHARS = 80, 300


def _commits(reply: Json, _: Json) -> Iterator[Json]:
    yield reply
    extras = ("is_merge", "parent_hashes", "replaces", "contributing_immorterm_ids")
    commits = [
        without(commit, *extras)
        | {"message": shortened(commit["message"], 200), "files_changed": commit["files_changed"][:5]}
        for commit in reply["commits"]
    ]
    yield marked(
        reply | {"commits": commits}, "Messages and lists of files are shortened; `git show` has them."
    )


def _changes(reply: Json, _: Json) -> Iterator[Json]:
    yield reply
    yield reply | {"changes": [without(change, "file_action", "actor") for change in reply["changes"]]}


def _versions(reply: Json, _: Json) -> Iterator[Json]:
    yield reply
    yield reply | {"versions": [without(version, "file_path") for version in reply["versions"]]}


def _sessions(reply: Json, _: Json) -> Iterator[Json]:
    yield reply
    extras = ("config", "immorterm_id", "terminal_name", "folder", "repo", "actor")
    yield reply | {"sessions": [without(session, *extras) for session in reply["sessions"]]}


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
        without(log["metadata"], "command")
        if log["event_type"] == "command" and log["metadata"]
        else log["metadata"]
    )
    brief = without(log, "immorterm_id", "session_name", "ai_tool", "role") | {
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
    events = [given(**event) | {"t": event["t"]} | _exit(event) for event in reply["events"]]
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
    events = [without(event, "reply") for event in events]
    yield marked(overview | {"events": events}, note)
    for count in fewer(len(events)):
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
    return without(opening, "role") | given(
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
    return without(chronicle, "folder", "title") | texts | {"key_changes": key_changes}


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
    for count in fewer(len(files)):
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
    return without(brief, "content_base64") | cut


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
    "blame_file": blame_shapes,
    "explain_change": explanation_shapes,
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


def shaped(tool: str, reply: Any, arguments: Json, room: int) -> Any:
    """The fullest of the tool's ways to say the reply that fits, or else its shortest."""
    said = reply
    for said in SHAPES[tool](reply, arguments) if tool in SHAPES else ():
        if size_of(said) <= room:
            break
    return said
