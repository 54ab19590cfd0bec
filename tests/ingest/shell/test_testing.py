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


@pytest.mark.parametrize(
    ("passed", "failed"),
    [
        ("Passed!  - Failed:     0, Passed:    12", "Failed!  - Failed:     1, Passed:    12"),
        ("Tests run: 4, Failures: 0, Errors: 0", "Tests run: 4, Failures: 0, Errors: 2"),
        ("[INFO] BUILD SUCCESS", "[INFO] BUILD FAILURE"),
        ("OK (3 tests, 5 assertions)", "Tests: 3, Assertions: 5, Failures: 1."),
        ("# pass 3\n# fail 0", "# pass 2\n# fail 1"),
        (" 3 pass\n 0 fail", " 2 pass\n 1 fail"),
        ("4 examples, 0 failures", "4 runs, 0 failures, 1 errors"),
        ("00:02 +3: All tests passed!", "00:02 +2 -1: Some tests failed."),
        ("ok  \tshop/pay\t0.2s", "ok  \tshop/pay\t0.2s\nmake: *** [Makefile:3: test] Error 1"),
    ],
)
def test_behind_a_pipe_each_runners_summary_is_understood(passed, failed):
    assert [outcome_of("make test | tail", 0, output) for output in (passed, failed)] == ["passed", "failed"]


@pytest.mark.parametrize("output", ["", "pay.go:12:3: undefined: retry", "Total time: 4 s"])
def test_tails_exit_code_does_not_show_that_tests_passed(output):
    assert outcome_of("make test 2>&1 | tail -1", 0, output) == "unknown"
