"""Which calls of a shell command run tests, and how they ended."""

import re
import shlex
from typing import Literal

from ingest.shell.programs import invocation, program_name
from ingest.shell.syntax import Call, parse

# Every command that runs tests holds one of these.
HINTS = ("test", "spec", "check", "jest", "mocha", "tox", "nox", "phpunit", "bats", "verify")

_RUNNERS = re.compile(
    r"py\.?test|unittest|tox|nox|jest|vitest|mocha|rspec|phpunit|ctest|bats|gotestsum|(run[_-]?)?tests?\.(sh|py)"
)
_TASK_RUNNERS = re.compile(
    r"go|cargo|npm|pnpm|yarn|bun|deno|node|make|just|mise|task|mvnw?|gradlew?|dotnet|mix|swift|dart|flutter"
    r"|zig|rake|rails|bazel|sbt|composer|playwright|manage\.py|hatch|turbo|nx"
)
_TEST_TASK = re.compile(r"(--)?(next)?tests?([:_-].*)?|spec|verify")
# How test runners sum up a run.
_FAILURE = re.compile(
    r"^\s*(--- )?FAIL|\bFAIL(ED|URES?)\b|^not ok |^panic: |^make.*\*\*\*|[Tt]ests? (suite )?failed"
    r"|\b[1-9]\d* (fail|failed|failing|failures?|errors?)\b|\b(Failed|Failures|Errors|fail):? +[1-9]",
    re.MULTILINE,
)
_SUCCESS = re.compile(
    r"^\s*(ok|OK|(--- )?PASS)\b|\bBUILD SUCCESS|[Tt]ests passed"
    r"|\b[1-9]\d* (pass|passed|passing)\b|\b0 failures\b|\b(Passed|pass):? +[1-9]|\bFailures: 0\b",
    re.MULTILINE,
)


def runs_of_tests(command: str) -> list[str]:
    return [shlex.join(invocation(call)) for call in parse(command) if _runs_tests(call)]


def outcome_of(command: str, exit_code: int | None, output: str) -> Literal["passed", "failed", "unknown"]:
    """After `pytest | tail` the exit code is tail's, so there the output decides."""
    calls = parse(command)
    first = next((index for index, call in enumerate(calls) if _runs_tests(call)), 0)
    if exit_code is not None and all(call.ending == "&&" for call in calls[first:-1]):
        return "failed" if exit_code else "passed"
    if _FAILURE.search(output):
        return "failed"
    return "passed" if exit_code == 0 and _SUCCESS.search(output) else "unknown"


def _runs_tests(call: Call) -> bool:
    words = invocation(call)
    if words and program_name(words[0]) in ("python", "bash", "sh"):
        words = [word for word in words[1:] if word != "-m"]
    if not words:
        return False
    program = program_name(words[0])
    is_task = any(map(_TEST_TASK.fullmatch, words[1:5])) or words[:2] == ["make", "check"]
    return bool(_RUNNERS.fullmatch(program) or (is_task and _TASK_RUNNERS.fullmatch(program)))
