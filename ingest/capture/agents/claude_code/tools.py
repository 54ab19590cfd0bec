"""Pairing each tool call with its result, which alone shows that anything happened, and reading both."""

import json
import re
from typing import TypeVar

from msgspec import Raw

from ingest.capture.agents.claude_code.hook import EDIT_TOOLS, SHELL_TOOLS, whole_output
from ingest.capture.agents.claude_code.records import (
    ANY_INPUT,
    BASH_RESULT,
    CONTENT,
    DECISION,
    EDIT_RESULT,
    TOOL_INPUT,
    BashResult,
    Block,
    Decision,
    EditResult,
    Replacement,
    ToolInput,
    texts_of,
)
from ingest.capture.hook.steps import ToolCall, unfamiliar_tool
from ingest.capture.transcripts.adapter import decode_part
from ingest.capture.transcripts.calls import Calls
from ingest.capture.transcripts.files import Change, replaced
from ingest.capture.transcripts.recorder import Recorder, commits_made
from ingest.content.diffs import ReportedHunk, diff_without_positions, format_hunks, hunks_agree
from ingest.events.conversation import PLAN_APPROVED, PLAN_REJECTED, Command, Log, Todo, TodoList, with_answer
from ingest.events.files import Commit

T = TypeVar("T")

_PLANNING = frozenset({"TodoWrite", "TaskCreate", "TaskUpdate"})
_REFUSED = "The user doesn't want"
_NEVER_RAN = (_REFUSED, "<tool_use_error>", "Permission to use", "[Request interrupted")
_EXIT_CODE = re.compile(r"(?:Error: )?Exit code (\d{1,9})\n?")
_SAVED_OUTPUT = re.compile(r"<persisted-output>\n.*?saved to: (.*)")
_TASK_NUMBER = re.compile(r"Task #(\S+) created")
_STATED_ANSWER = re.compile(r'"(.+?)"="(.*?)"(?=, "|\. | \w+ \w+:|$)')
_MAX_UNPAIRED = 256


class Tools:
    def __init__(self, recorder: Recorder, task_names: dict[str, str], transcript: str) -> None:
        self._recorder, self._task_names = recorder, task_names
        self._transcript, self._others = transcript, Calls(recorder)
        self.files = self._others.files
        self._calls: dict[str, Block] = {}
        self._early_results: dict[str, tuple[Block, Raw]] = {}  # a result can be written before its call
        self._tasks: dict[str, Todo] = {}

    def called(self, call: Block) -> None:
        if early := self._early_results.pop(call.id, None):
            self._finished(call, *early)
        else:
            _hold(self._calls, call.id, call)

    def answered(self, answer: Block, details: Raw) -> None:
        if call := self._calls.pop(answer.tool_use_id, None):
            self._finished(call, answer, details)
        else:
            _hold(self._early_results, answer.tool_use_id, (answer, details))

    def _finished(self, call: Block, answer: Block, details: Raw) -> None:
        if call.name == "ExitPlanMode":
            self._plan_decided(call, answer, details)
        elif answer.is_error:
            self._note_objection(call, answer)
        elif call.name == "AskUserQuestion":
            self._questions_answered(call, answer, details)
        if call.name in EDIT_TOOLS:
            self._edited(call, answer, details)
        elif call.name in SHELL_TOOLS:
            self._ran(call, answer, details)
        elif call.name in _PLANNING:
            if not answer.is_error:
                self._planned(call, decode_part(TOOL_INPUT, call.input), _text(answer))
        else:
            other = ToolCall(call.name, call.id)
            if call.name.startswith("mcp__"):
                other.failed, other.output = bool(answer.is_error), _text(answer)
                unfamiliar_tool(other, decode_part(ANY_INPUT, call.input))
            self._others.record(call.id, other)

    def _edited(self, call: Block, answer: Block, details: Raw) -> None:
        given, result = decode_part(TOOL_INPUT, call.input), decode_part(EDIT_RESULT, details)
        result = result if isinstance(result, EditResult) else EditResult()
        path = given.file_path or given.notebook_path
        if answer.is_error or result.error:
            self.files.forget_contents()
            self._recorder.failure(call.id, call.name, path, _text(answer))
        elif not result.staged:
            carried = self.files.carried(path)
            if call.name == "Write":
                change = _written(path, given, result, _text(answer), carried)
            elif call.name == "NotebookEdit":
                change = _notebook_edited(path, given, result)
            else:
                change = _replaced(path, given, result, carried)
            self.files.record(call.id, call.name, change)

    def _ran(self, call: Block, answer: Block, details: Raw) -> None:
        given, result = decode_part(TOOL_INPUT, call.input), decode_part(BASH_RESULT, details)
        result = result if isinstance(result, BashResult) else BashResult()
        output = _text(answer)
        if not given.command:  # Monitor can watch a socket instead
            return
        if answer.is_error and output.startswith(_NEVER_RAN):
            self._recorder.failure(call.id, call.name, given.command, output)
            return
        background = bool(result.background_task_id) or given.run_in_background in (True, "true")
        background, exit_code = background or call.name == "Monitor", None
        if answer.is_error and (stated := _EXIT_CODE.match(output)):
            exit_code, output = int(stated[1]), output[stated.end() :]
        elif not (answer.is_error or background or result.interrupted or result.return_code_interpretation):
            exit_code = 0
        if saved := _SAVED_OUTPUT.match(output):
            output = whole_output(self._transcript, result.persisted_output_path or saved[1]) or output
        event = Command(command=given.command, output=output, exit_code=exit_code, background=background)
        self.files.finished(call.id, event)
        self._recorder.command(call.id, event)
        noted = result.git_operation.commit if result.git_operation else None
        if noted and not any(commits_made(given.command, output)):
            self._recorder.add(f"{call.id}:{noted.sha}", Commit(hash=noted.sha, branch=noted.branch or None))

    def _plan_decided(self, call: Block, answer: Block, details: Raw) -> None:
        result, reply = decode_part(DECISION, details), _text(answer)
        as_edited = result.plan if isinstance(result, Decision) else None
        plan = as_edited or decode_part(TOOL_INPUT, call.input).plan
        if plan and not answer.is_error:
            self._recorder.add(f"{call.id}:plan", Log(event_type=PLAN_APPROVED, content=plan))
        elif reply.startswith(_REFUSED):
            content = with_answer(plan or "The agent's plan", f"Rejected. {_objection(reply)}".strip())
            self._recorder.add(f"{call.id}:plan", Log(event_type=PLAN_REJECTED, content=content))

    def _questions_answered(self, call: Block, answer: Block, details: Raw) -> None:
        result = decode_part(DECISION, details)
        given = result.answers if isinstance(result, Decision) else {}
        answers = {asked: said if isinstance(said, str) else ", ".join(said) for asked, said in given.items()}
        self._recorder.answers(call.id, answers or dict(_STATED_ANSWER.findall(_text(answer)[:10_000])))

    def _note_objection(self, call: Block, answer: Block) -> None:
        if call.name != "AskUserQuestion" and (objection := _objection(_text(answer))):
            path = decode_part(TOOL_INPUT, call.input).file_path if call.name in EDIT_TOOLS else ""
            question = f"Allow {call.name}{path and f' of {path}'}?"
            self._recorder.answers(call.id, {question: f"No. {objection}"})

    def _planned(self, call: Block, given: ToolInput, reply: str) -> None:
        if call.name == "TodoWrite":
            self._tasks = {
                f"todo {index}": Todo(todo.content, todo.status == "completed")
                for index, todo in enumerate(given.todos)
            }
        elif created := _TASK_NUMBER.match(reply):
            self._task_names[created[1]] = given.subject or ""
            self._tasks[created[1]] = Todo(given.subject or "")
        elif (number := str(given.task_id)) not in self._task_names:
            return
        elif given.status == "deleted":
            self._tasks.pop(number, None)
        else:
            task = self._tasks.get(number, Todo(self._task_names[number]))
            self._task_names[number] = given.subject or task.text
            done = given.status == "completed" if given.status else task.done
            self._tasks[number] = Todo(self._task_names[number], done)
        self._recorder.add(call.id, TodoList(items=list(self._tasks.values())))


def _text(answer: Block) -> str:
    return "\n".join(texts_of(decode_part(CONTENT, answer.content)))


def _objection(reply: str) -> str:
    """What the user typed in refusing a tool call."""
    return reply.partition("the user said:")[2].strip() if reply.startswith(_REFUSED) else ""


def _hold(unpaired: dict[str, T], call_id: str, half: T) -> None:
    unpaired[call_id] = half
    if len(unpaired) > _MAX_UNPAIRED:
        del unpaired[next(iter(unpaired))]


def _written(path: str, given: ToolInput, result: EditResult, reply: str, carried: str | None) -> Change:
    after = given.content if result.content is None else result.content
    if result.type == "create" or (result.type is None and reply.startswith("File created")):
        return Change(path=path, change_type="added", before="", after=after)
    before, hunks = result.original_file, result.structured_patch
    if before is None and carried is not None and after is not None and _agree(hunks, carried, after):
        before = carried
    return Change(path=path, before=before, after=after, diff=_with_tabs(hunks, [after or ""]) or None)


def _replaced(path: str, given: ToolInput, result: EditResult, carried: str | None) -> Change:
    # The result has what was really applied: the user can amend an edit while approving it.
    applied = Replacement(result.old_string, result.new_string, result.replace_all)
    steps = [applied] if applied.old_string is not None else result.edits or given.edits or [given]
    stated = result.original_file if result.original_file_contents is None else result.original_file_contents
    before, hunks = carried if stated is None else stated, result.structured_patch
    if steps[0].old_string == "" and not before:  # this fills an empty file and an absent one alike
        return Change(path=path, after=_after("", steps))
    after = _after(before, steps)
    if before is not None and after is not None and _agree(hunks, before, after):
        return Change(path=path, before=before, after=after)
    pairs = [(step.old_string or "", step.new_string) for step in steps]
    diff = _with_tabs(hunks, [text for pair in pairs for text in pair])
    return Change(path=path, before=stated, diff=diff or "".join(diff_without_positions(*p) for p in pairs))


def _notebook_edited(path: str, given: ToolInput, result: EditResult) -> Change:
    before, after = result.original_notebook or None, result.updated_notebook or None
    if before and after:
        return Change(path=path, before=before, after=after)
    # The file holds the cell as a JSON string.
    cell = given.new_source and f'"source": {json.dumps(given.new_source, ensure_ascii=False)}'
    return Change(path=path, before=before, after=after, diff=diff_without_positions("", cell))


def _after(text: str | None, steps: list[Replacement]) -> str | None:
    for step in steps:
        old, new, everywhere = step.old_string, step.new_string, step.replace_all in (True, "true")
        if text is None or old is None:
            return None
        ends_line = not new and old and not old.endswith("\n") and f"{old}\n" in text
        if ends_line and (everywhere or text.count(old) == 1):
            old += "\n"  # Claude Code deletes the line feed along with the text
        text = replaced(text, old, new, everywhere=everywhere)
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
