import pytest

from ingest.shell.testing import HINTS, outcome_of, runs_of_tests


@pytest.mark.parametrize(
    ("command", "runs"),
    [
        ("go build ./... && go test ./... 2>&1 | tail", ["go test ./..."]),
        ("CI=1 timeout 60 python3 -m pytest -k 'a b'", ["python3 -m pytest -k 'a b'"]),
        ("mise run fmt && mise run test:ci", ["mise run test:ci"]),
        ("npx vitest run; ./gradlew test", ["vitest run", "./gradlew test"]),
        ("test -f a && cat tests/test_a.py; git commit -m test; cargo check; go vet ./test", []),
    ],
)
def test_only_calls_that_run_tests_count(command, runs):
    assert runs_of_tests(command) == runs
    assert all(any(hint in run for hint in HINTS) for run in runs)


@pytest.mark.parametrize(
    ("command", "exit_code", "output", "outcome"),
    [
        ("pytest", 0, "FAILED is a word in a log", "passed"),
        ("make lint && pytest", 1, "", "failed"),
        ("go test ./... | tail", 0, "--- FAIL: TestSync", "failed"),
        ("cargo test | tail", 0, "3 passed; 0 failed", "passed"),
        ("pytest | grep FAILED", 1, "", "unknown"),
        ("pytest", None, "", "unknown"),
    ],
)
def test_the_exit_code_decides_unless_it_is_another_programs(command, exit_code, output, outcome):
    assert outcome_of(command, exit_code, output) == outcome
