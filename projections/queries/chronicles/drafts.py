"""Drafts of chronicles, put together from the record with no model call."""

from collections.abc import Sequence

import msgspec

from ingest.content.paths import is_absolute, normal_path, path_matches
from projections.queries.chronicles.facts import LATEST_PROMPTS, SQL, Conversation, Facts, facts_of
from projections.queries.phrasing import stands_alone
from projections.queries.scope import Scope
from projections.queries.wording import both_ends, counted, dollars, excerpt
from projections.queries.work import ChangedFile, MadeCommit, Stretch, Work, stretch_values
from projections.views.commits import SHORT_HASH

LISTED = 10
_LATER_PROMPTS = 3
_VERBS = {"new": "Added", "mod": "Changed", "del": "Deleted"}


class Draft(msgspec.Struct, array_like=True):
    """The fields of a chronicle that follow from the record, unless someone writes them."""

    summary: str | None
    key_changes: list[str]
    unfinished_work: str | None
    token_usage: int
    cost: str | None
    duration_seconds: int


_decode_draft = msgspec.msgpack.Decoder(Draft).decode


async def drafts_of(scope: Scope, stretches: Sequence[Stretch]) -> list[Draft]:
    """Those that the projector has stored are looked up, and the rest are worked out now."""
    edits = [stretch.session.edit_count for stretch in stretches]
    rows = await scope.fetch(SQL["stored_drafts"], **stretch_values(stretches), edits=edits) if edits else []
    drafts = {number: _decode_draft(draft) for number, draft in rows}
    if missing := [number for number in range(len(stretches)) if number not in drafts]:
        found = await facts_of(scope, [stretches[number] for number in missing], LATEST_PROMPTS)
        drafts.update(zip(missing, map(draft_from, found), strict=True))
    return [drafts[number] for number in range(len(stretches))]


def draft_from(facts: Facts) -> Draft:
    return Draft(
        summary=_summary(facts.session.title, facts.conversation),
        key_changes=_key_changes(facts),
        unfinished_work=_unfinished_work(facts),
        token_usage=facts.tokens,
        cost=None if facts.cost is None else dollars(facts.cost),
        duration_seconds=facts.seconds,
    )


def _summary(title: str | None, said: Conversation) -> str | None:
    first, *later = said.requests or [""]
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
    opening = excerpt(said.first_prompt, 200)
    return "" if opening.startswith(title.removesuffix("…")) else title


def _key_changes(facts: Facts) -> list[str]:
    # An amended commit comes again under the same subject.
    commits = {made.subject or made.commit.hash: made for made in facts.work.commits}
    changes = [_commit_line(made, facts.session.branch) for made in list(commits.values())[-LISTED:]]
    if len(commits) > LISTED:
        changes.insert(0, counted(len(commits) - LISTED, "earlier commit"))
    folder = _folder(facts)
    files = sorted(_project_files(facts), key=lambda file: (-file.ins - file.removed, file.path))
    changes += (
        f"{_VERBS[file.status]} {file.path.removeprefix(folder)} (+{file.ins} -{file.removed})"
        for file in files[:LISTED]
    )
    return changes + _rest(len(files), "file")


def _commit_line(made: MadeCommit, branch: str | None) -> str:
    line = f"Commit {made.commit.hash[:SHORT_HASH]} {excerpt(made.subject, 200)}".rstrip()
    return line if made.commit.branch in (None, branch) else f"{line} (on {made.commit.branch})"


def _unfinished_work(facts: Facts) -> str | None:
    lines = [f"To do: {excerpt(todo, 300)}" for todo in facts.open_todos[:LISTED]]
    lines += _rest(len(facts.open_todos), "to-do item")
    if lines and (since := sum(made.at > facts.todos_at for made in facts.work.commits)):
        lines.append(f"That list was last updated {counted(since, 'commit')} before the end.")
    if (prompt := facts.conversation.unanswered) and _expects_reply(prompt):
        lines.append(f"No reply to the last prompt: {excerpt(prompt, 300)}")
    if (command := facts.last_command) and command.exit_code:
        lines.append(f"The last command failed (exit {command.exit_code}): {excerpt(command.command, 300)}")
        if output := " ".join(command.output[-300:].split()):
            lines.append(f"Its output ended: {output}")
    folder = _folder(facts)
    if paths := sorted(
        file.path.removeprefix(folder) for file in _project_files(facts) if _uncommitted(file, facts.work)
    ):
        lines.append(
            "Edited, with no commit on record: " + ", ".join(paths[:LISTED] + _rest(len(paths), "file"))
        )
    return "\n".join(lines) or None


def _expects_reply(prompt: str) -> bool:
    """Unlike "thanks", "exit" or "/cost"."""
    is_bare_command = prompt.startswith("/") and prompt[1:].strip().isalnum()
    return stands_alone(prompt) and not is_bare_command


def _project_files(facts: Facts) -> list[ChangedFile]:
    """Without files that came and went, and without plans and scratch files outside the project."""
    folder = _folder(facts)
    committed = {name for made in facts.work.commits for name in made.commit.files}

    def is_inside(path: str) -> bool:
        return (
            path.startswith(folder)
            or not is_absolute(path)
            or any(path_matches(path, name) for name in committed)
        )

    return [
        file
        for file in facts.work.files.values()
        if is_inside(file.path) and not (file.created and file.deleted)
    ]


def _uncommitted(file: ChangedFile, work: Work) -> bool:
    for made in reversed(work.commits):
        if not made.follows(file.last_at, file.last_position):
            break
        if not made.commit.files or any(path_matches(file.path, name) for name in made.commit.files):
            return False
    return True


def _folder(facts: Facts) -> str:
    return normal_path(facts.session.folder).rstrip("/") + "/" if facts.session.folder else ""


def _rest(count: int, noun: str) -> list[str]:
    return ["and " + counted(count - LISTED, f"more {noun}")] if count > LISTED else []
