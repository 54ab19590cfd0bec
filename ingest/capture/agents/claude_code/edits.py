"""What Edit, MultiEdit, Write and NotebookEdit did to a file."""

from ingest.capture.agents.claude_code.records import EditResult, Replacement, ToolInput
from ingest.capture.transcripts.files import Change
from ingest.content.diffs import ReportedHunk, diff_without_positions, format_hunks, hunks_agree
from ingest.limits import MAX_FILE_BYTES


def written(path: str, given: ToolInput, result: EditResult, reply: str, carried: str | None) -> Change:
    after = given.content if result.content is None else result.content
    if result.type == "create" or (result.type is None and reply.startswith("File created")):
        return Change(path=path, change_type="added", before="", after=after)
    before, hunks = result.original_file, result.structured_patch
    if before is None and carried is not None and after is not None and _agree(hunks, carried, after):
        before = carried
    return Change(path=path, before=before, after=after, diff=_with_tabs(hunks, [after or ""]) or None)


def replaced(path: str, given: ToolInput, result: EditResult, carried: str | None) -> Change:
    # The result has what was really applied: the user can amend an edit while approving it.
    applied = Replacement(result.old_string, result.new_string, result.replace_all)
    steps = [applied] if applied.old_string is not None else result.edits or given.edits or [given]
    stated = result.original_file if result.original_file_contents is None else result.original_file_contents
    before, hunks = carried if stated is None else stated, result.structured_patch
    if steps[0].old_string == "" and not before:  # this fills an empty file and an absent one alike
        return Change(path=path, after=_after("", steps))
    after = None if before is None else _after(before, steps)
    if before is not None and after is not None and _agree(hunks, before, after):
        return Change(path=path, before=before, after=after)
    pairs = [(step.old_string or "", step.new_string) for step in steps]
    diff = _with_tabs(hunks, [text for pair in pairs for text in pair])
    return Change(path=path, before=stated, diff=diff or "".join(diff_without_positions(*p) for p in pairs))


def notebook_edited(path: str, given: ToolInput, result: EditResult) -> Change:
    return Change(
        path=path,
        before=result.original_notebook or None,
        after=result.updated_notebook or None,
        diff=diff_without_positions("", given.new_source),
    )


def _after(text: str, steps: list[Replacement]) -> str | None:
    for step in steps:
        old, new = step.old_string, step.new_string
        if old is None or old not in text or (text and not old):
            return None
        count = text.count(old)
        if count > 1 and step.replace_all not in (True, "true"):
            return None
        if len(text) + count * (len(new) - len(old)) > MAX_FILE_BYTES:
            return None
        if not new and not old.endswith("\n") and f"{old}\n" in text:
            old += "\n"  # Claude Code deletes the line feed along with the text
        text = text.replace(old, new)
    return text


def _agree(hunks: list[ReportedHunk], before: str, after: str) -> bool:
    return not hunks or hunks_agree(hunks, before, after, _as_reported)


def _as_reported(line: str) -> str:
    """Claude Code's hunks show each leading tab as two spaces."""
    text = line.lstrip("\t")
    return "  " * (len(line) - len(text)) + text


def _with_tabs(hunks: list[ReportedHunk], true_texts: list[str]) -> str:
    """The hunks with their tabs put back. Lines beyond the true texts are indented as those are."""
    if not any("\t" in text for text in true_texts):
        return format_hunks(hunks)
    true_lines = {_as_reported(line): line for text in true_texts for line in text.split("\n")}
    uses_tabs = any(line.startswith("\t") for line in true_lines.values())

    def restored(line: str) -> str:
        if line in true_lines or not uses_tabs:
            return true_lines.get(line, line)
        depth = (len(line) - len(line.lstrip(" "))) // 2
        return "\t" * depth + line[2 * depth :]

    for hunk in hunks:
        hunk.lines = [line[:1] + restored(line[1:]) for line in hunk.lines]
    return format_hunks(hunks)
