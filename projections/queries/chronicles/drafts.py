"""The text of a draft, put together from the record with no model call."""

from collections.abc import Sequence

from ingest.content.paths import is_absolute, normal_path, path_matches
from projections.queries.assent import asks_something
from projections.queries.chronicles.facts import Conversation, Facts
from projections.queries.wording import both_ends, counted, excerpt
from projections.queries.work import SHORT_HASH, ChangedFile, MadeCommit, Work

LISTED = 10
_LATER_PROMPTS = 3
_VERBS = {"new": "Added", "mod": "Changed", "del": "Deleted"}


def summary(title: str | None, said: Conversation) -> str | None:
    first, *later = requests(said.prompts) or [""]
    asked = excerpt(first, 400)
    lines = [heading] if (heading := own_title(title, said)) else []
    if asked:
        lines.append(f"Asked: {asked}" if lines else asked)
    lines += (f"Later: {excerpt(prompt, 200)}" for prompt in later[-_LATER_PROMPTS:])
    if said.last_reply:
        lines.append(f"Last reply: {both_ends(said.last_reply, 700)}")
    return "\n".join(lines) or None


def own_title(title: str | None, said: Conversation) -> str:
    """Empty when the title only repeats the first prompt."""
    title = excerpt(title or "", 200)
    opening = excerpt(said.prompts[0], 200) if said.prompts else ""
    return "" if opening.startswith(title.removesuffix("…")) else title


def requests(prompts: Sequence[str]) -> list[str]:
    """The prompts that say something by themselves; failing that, the first."""
    return list(dict.fromkeys(filter(_stands_alone, prompts))) or list(prompts[:1])


def _stands_alone(prompt: str) -> bool:
    """Unlike "yes", "go ahead" or "/clear"."""
    return asks_something(text := prompt.strip()) and not (text.startswith("/") and text[1:].isalnum())


def key_changes(facts: Facts) -> list[str]:
    # An amended commit comes again under the same subject.
    commits = {made.subject or made.commit.hash: made for made in facts.work.commits}
    changes = [_commit_line(made, facts.session.branch) for made in list(commits.values())[-LISTED:]]
    if len(commits) > LISTED:
        changes.insert(0, counted(len(commits) - LISTED, "earlier commit"))
    folder = _folder(facts)
    files = sorted(
        (file for file in facts.work.files.values() if not (file.created and file.deleted)),
        key=lambda file: (_outside(file, folder), -file.ins - file.removed, file.path),
    )
    changes += (
        f"{_VERBS[file.status]} {file.path.removeprefix(folder)} (+{file.ins} -{file.removed})"
        for file in files[:LISTED]
    )
    return changes + _rest(len(files), "file")


def _commit_line(made: MadeCommit, branch: str | None) -> str:
    line = f"Commit {made.commit.hash[:SHORT_HASH]} {excerpt(made.subject, 200)}".rstrip()
    return line if made.commit.branch in (None, branch) else f"{line} (on {made.commit.branch})"


def unfinished_work(facts: Facts) -> str | None:
    lines = [f"To do: {excerpt(todo, 300)}" for todo in facts.open_todos[:LISTED]]
    lines += _rest(len(facts.open_todos), "to-do item")
    if lines and (since := sum(made.at > facts.todos_at for made in facts.work.commits)):
        lines.append(f"That list was last updated {counted(since, 'commit')} before the end.")
    said = facts.conversation
    if said.last_reply and not said.answered and said.prompts and _stands_alone(said.prompts[-1]):
        lines.append(f"No reply to the last prompt: {excerpt(said.prompts[-1], 300)}")
    if (command := facts.last_command) and command.exit_code:
        lines.append(f"The last command failed (exit {command.exit_code}): {excerpt(command.command, 300)}")
        if output := " ".join(command.output[-300:].split()):
            lines.append(f"Its output ended: {output}")
    folder = _folder(facts)
    if paths := sorted(
        file.path.removeprefix(folder)
        for file in facts.work.files.values()
        if _uncommitted(file, facts.work, folder)
    ):
        lines.append(
            "Edited, with no commit on record: " + ", ".join(paths[:LISTED] + _rest(len(paths), "file"))
        )
    return "\n".join(lines) or None


def _uncommitted(file: ChangedFile, work: Work, folder: str) -> bool:
    # Plans and scratch files outside the project, and files that came and went, are never committed.
    if (file.created and file.deleted) or _outside(file, folder):
        return False
    for made in reversed(work.commits):
        if not made.follows(file.last_at, file.last_position):
            break
        if not made.commit.files or any(path_matches(file.path, name) for name in made.commit.files):
            return False
    return True


def _outside(file: ChangedFile, folder: str) -> bool:
    return not file.path.startswith(folder) and is_absolute(file.path)


def _folder(facts: Facts) -> str:
    return normal_path(facts.session.folder).rstrip("/") + "/" if facts.session.folder else ""


def _rest(count: int, noun: str) -> list[str]:
    return ["and " + counted(count - LISTED, f"more {noun}")] if count > LISTED else []
