"""The prompts behind a file's lines, for a terminal."""

import re
import textwrap

from api.cli.terminal import (
    BOLD,
    CYAN,
    DIM,
    NO_PROMPT,
    SHORT_ID,
    JsonFlag,
    local_time,
    one_line,
    plain,
    print_json,
    styled,
)
from api.client.connection import connect
from api.client.working_file import BlameOnDisk, LineOnDisk, blame_on_disk
from ingest.capture.destination import destination_of
from ingest.capture.quick_json import Json
from projections.queries.replies import Form
from projections.queries.wording import counted
from sql.errors import BackstoryError

_PLACE = re.compile(r"(.+?):([1-9][0-9]{0,8})(?::[0-9]+)?:?", re.DOTALL)
_WIDTH = 100
_PROMPT_LINES = 12


def why(place: str, /, *, json: JsonFlag = False) -> None:
    """Show the prompt, session, agent and commit behind a line, and what the line said before.

    Example: `backstory why src/auth.ts:42`

    Args:
        place: FILE:LINE, in the file as it is on disk.
    """
    if not (found := _PLACE.fullmatch(place)):
        raise BackstoryError("Give a file and a line from 1, as in `backstory why src/auth.ts:42`.")
    reply, searched = _ask(found[1], {"line_number": int(found[2])})
    if json:
        print_json(reply)
        return
    [line] = reply.lines
    print(styled(plain(f"{found[1]}:{found[2]}"), BOLD), one_line(line.text, 3 * _WIDTH), sep="  ")
    print()
    if line.evidence == "none":
        print(f"  No recorded agent wrote this line.\n  {styled(searched, DIM)}")
    else:
        print(*_story(line), sep="\n")
    if line.history and len(line.history) > 1 and any(form.change_id for form in line.history):
        print(f"\n{styled('History', BOLD)}")
        for form in line.history:
            print(*_form(form), sep="\n")


def blame(file: str, /, *, json: JsonFlag = False) -> None:
    """Show each line of a file beside the prompt that wrote it.

    Example: `backstory blame src/auth.ts`

    Args:
        file: A file, as it is on disk.
    """
    reply, searched = _ask(file, {})
    if json:
        print_json(reply)
        return
    lines = reply.lines
    prompts = _print_lines(lines)
    print()
    for number, line in enumerate(prompts, 1):
        print(styled(f"{f'[{number}]':>6}", CYAN), one_line(line.prompt or NO_PROMPT, _WIDTH - 7))
        facts = (_agent(line), local_time(line.timestamp), f"session {line.session_id or 'unknown'}")
        print(" " * 6, styled(one_line(" · ".join(facts), 300), DIM))
    if traced := [line.evidence for line in lines if line.evidence != "none"]:
        inferred = f"; {traced.count('inferred'):,} inferred (~)" if "inferred" in traced else ""
        print(f"\nRecorded agents wrote {len(traced):,} of {counted(len(lines), 'line')}{inferred}.")
    else:
        print(f"No recorded agent wrote a line of this file.\n{styled(searched, DIM)}")


def _ask(file: str, fields: Json) -> tuple[BlameOnDisk, str]:
    """The blame, and a sentence on where it was looked for."""
    with connect(destination_of(file)) as client:
        reply = blame_on_disk(client, file, fields)
    return reply, plain(f"Searched the space {reply.space} at {client.url}.")


def _print_lines(lines: list[LineOnDisk]) -> list[LineOnDisk]:
    """Gives the first line of each prompt, in the order of their numbers."""
    prompts: dict[tuple[str | None, str | None], tuple[int, LineOnDisk]] = {}
    for line in lines:
        label = ""
        if line.evidence != "none":
            number, _ = prompts.setdefault((line.session_id, line.prompt), (len(prompts) + 1, line))
            label = f"{'~' * (line.evidence == 'inferred')}[{number}]"
        position = f"{line.line:>{len(str(len(lines)))}} │"
        print(styled(f"{label:>6}", CYAN), styled(position, DIM), plain(line.text))
    return [line for _, line in prompts.values()]


def _story(line: LineOnDisk) -> list[str]:
    text = plain(line.prompt or NO_PROMPT).strip()
    quoted = [part for each in text.splitlines() for part in textwrap.wrap(each, _WIDTH - 4) or [""]]
    if len(quoted) > _PROMPT_LINES:
        quoted[_PROMPT_LINES:] = ["… (--json gives the whole prompt)"]
    facts = {
        "agent": _agent(line),
        "when": f"{local_time(line.timestamp)}, for {line.actor}",
        "session": line.session_id or "unknown",
        "edit": f"{(line.change_id or '')[:SHORT_ID]} ({line.evidence})",
        "commit": f"{line.commit[:7]} {line.commit_subject or ''}" if line.commit else "not committed",
    }
    return [
        *(styled(f"  > {part}", CYAN) for part in quoted),
        "",
        *(f"  {styled(f'{name:8}', DIM)} {one_line(value, 300)}" for name, value in facts.items()),
    ]


def _form(form: Form) -> list[str]:
    if form.change_id:
        cause = f"{local_time(form.timestamp)}  {form.action} by {form.ai_tool or 'an agent'}"
        cause += f": {form.prompt}" if form.prompt else ""
    else:
        cause = f"{form.action}, with no agent recorded"
    return [f"  {one_line(form.text, _WIDTH - 2)}", styled(f"      {one_line(cause, _WIDTH - 6)}", DIM)]


def _agent(line: LineOnDisk) -> str:
    return f"{line.ai_tool or 'unknown agent'}{f' ({line.model})' if line.model else ''}"
