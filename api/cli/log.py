"""One file's edits and commits, for a terminal."""

from datetime import datetime

from api.cli.columns import local_time
from api.cli.connection import connect
from api.cli.file_names import Name, names_of
from api.cli.terminal import NO_PROMPT, SHORT_ID, JsonFlag, Limit, one_line, plain, print_json
from ingest.capture.client import Client
from ingest.capture.quick_json import Json
from ingest.events.files import UNDO_TOOLS

_LARGEST_PAGE = 1000


def log(file: str, /, *, limit: Limit = 50, json: JsonFlag = False) -> None:
    """List a file's edits under the prompts that caused them, newest first and across renames.

    Example: `backstory log src/auth.ts`

    Args:
        file: A file here, or the end of a recorded path.
        limit: The most edits to list.
    """
    with connect() as client:
        present, *earlier = histories = _histories(client, names_of(client, file), limit)
    if json:
        print_json(present | {"earlier_names": earlier})
        return
    if not any(history["code_changes_by_terminal"] for history in histories):
        print(f"No edit of {plain(file)} is recorded.")
    for history in histories:
        if history is not present:
            print(f"renamed from {one_line(history['file_path'], 300)}")
        for group in history["code_changes_by_terminal"]:
            _print_group(group)
        for commit in history["git_commits"]:
            subject = one_line(commit["message"].partition("\n")[0])
            print(f"commit {plain(commit['id'][:7])}  {local_time(commit['timestamp'])}  {subject}")
    if histories[-1]["has_more"]:
        print("There are older edits; raise --limit to see them.")


def _histories(client: Client, names: list[Name], limit: int) -> list[Json]:
    """What `explain_change` says of each name, with `limit` edits in all and nothing twice."""
    histories: list[Json] = []
    edits_listed: set[str] = set()
    commits_listed: set[str] = set()
    for name in names:
        asked = _LARGEST_PAGE if name.until else limit
        history = client.get(
            "/api/v1/code-changes/explain", file_path=name.path, with_copies=True, limit=asked
        )
        groups = history["code_changes_by_terminal"]
        edits = [edit for group in groups for edit in group["edits"] if name.covers(edit)]
        edits.sort(key=lambda edit: datetime.fromisoformat(edit["timestamp"]), reverse=True)
        unlisted = [edit["id"] for edit in edits if edit["id"] not in edits_listed]
        shown = set(unlisted[: limit - len(edits_listed)])
        for group in groups:
            group["edits"] = [edit for edit in group["edits"] if edit["id"] in shown]
        history["code_changes_by_terminal"] = [group for group in groups if group["edits"]]
        history["git_commits"] = [
            each for each in history["git_commits"] if each["id"] not in commits_listed and name.covers(each)
        ]
        history["has_more"] |= len(shown) < len(unlisted)
        edits_listed |= shown
        commits_listed.update(commit["id"] for commit in history["git_commits"])
        histories.append(history)
        if history["has_more"]:
            break
    return histories


def _print_group(group: Json) -> None:
    author = f"session {group['session_id'] or 'unknown'} ({group['ai_tool'] or 'unknown agent'})"
    is_undo = all(edit["tool_name"] in UNDO_TOOLS for edit in group["edits"])
    print("undo and redo" if is_undo else one_line(author, 300))
    shown = None
    for edit in group["edits"]:
        if not is_undo and shown != (shown := (edit["prompted_at"], edit["prompt"])):
            print(f"  > {one_line(edit['prompt'] or NO_PROMPT)}")
        kind = edit["tool_name" if is_undo else "change_type"]
        what = f"+{edit['lines_added']} -{edit['lines_removed']} {kind}"
        print(f"    {plain(edit['id'][:SHORT_ID])}  {local_time(edit['timestamp'])}  {one_line(what)}")
