import shlex
import subprocess

import pytest
from hypothesis import given
from hypothesis import strategies as st

from ingest.shell.programs import only_reads
from ingest.shell.reach import reach_of
from ingest.shell.syntax import parse


@pytest.mark.parametrize(
    "arguments", [r"""a\ b 'c;d' "e\"f\g" g""'h'""", "'' a#b # comment", "a\\\nb 2 '>' \"$\" \\$x"]
)
def test_words_are_those_that_bash_passes_on(arguments):
    printed = subprocess.check_output(["bash", "-c", f"printf '%s\\0' {arguments}"], text=True)
    assert parse(f"printf x {arguments}")[0].words[2:] == printed.split("\0")[:-1]


def test_calls_come_in_the_order_in_which_they_run():
    calls = parse('a "$(b `c`) d" 2>&1 | e <in >>out && (f; g) &')
    assert [(call.words, call.depth, call.ending) for call in calls if call.words[0] not in "bc"] == [
        (["a", "$_ d"], 0, "|"),
        (["e"], 0, "&&"),
        (["f"], 1, ";"),
        (["g"], 1, "&"),
    ]
    assert [call.words[0] for call in calls[:2]] == ["c", "b"]
    assert (calls[2].outputs, calls[3].inputs, calls[3].outputs) == ([], ["in"], [(">>", "out")])


def test_a_here_document_is_text_and_not_commands():
    first, second, last = parse("cat > a <<'END' && cat <<-END\nrm $x; '\nEND\n\t$y\n\tEND\nls")
    assert (first.here, first.is_literal, first.outputs) == ("rm $x; '\n", True, [(">", "a")])
    assert (second.here, second.is_literal, last.words) == ("$y\n", False, ["ls"])


@given(st.lists(st.text(), min_size=1))
def test_any_quoted_words_come_back(words):
    assert [call.words for call in parse(shlex.join(words))] == [words]


_PIECES = [
    *"\"'`$(){}<>|&;#\\\n *=",
    "cd ",
    "mv ",
    "sh -c ",
    "find ",
    "-exec ",
    "for a in ",
    "<<E",
    "git ",
    "a",
]


@given(st.lists(st.sampled_from(_PIECES), max_size=30))
def test_no_text_is_refused(pieces):
    assert reach_of("".join(pieces), "/shop").folders[0] == "/shop"


def test_deep_nesting_is_read_without_recursion_running_out():
    assert ["ls"] in [call.words for call in parse("$(" * 5000 + "(" * 5000 + "ls")]


@pytest.mark.parametrize(
    "command",
    [
        "ls -la",
        "cd x && grep -n 'a>b;c' f 2>/dev/null | head",
        "cd src && git -C . log -3 | head 2>&1",
        "sed -n '1,20p' a.py",
        "xxd -l 64 -n name a.bin",
        "for f in *.py; do wc -l $f; done",
    ],
)
def test_commands_that_only_read(command):
    assert only_reads(command)


@pytest.mark.parametrize(
    "command",
    [
        "make",
        "ls; rm a",
        "cat a > b",
        'echo "$x" > f "y"',
        'echo "$(fmt)"',
        "sed -n 1p -i a.py",
        "sed -n 'w copy' a",
        "find . -name 'a;ls' -delete",
        "fd -e py -X rm",
        "xxd -rp - a.bin",
        "git diff --output=a",
        "git commit",
        "./test",
        "lsd",
    ],
)
def test_commands_that_may_write(command):
    assert not only_reads(command)
