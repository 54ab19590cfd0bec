import pytest

from ingest.capture.ignoring import WITHHELD, kept_output


def test_short_output_is_kept_whole():
    assert kept_output("ls", "a.py\nb.py\n") == "a.py\nb.py\n"


def test_long_output_keeps_whole_lines_from_both_ends():
    lines = [f"line {number} of the build" for number in range(5000)]
    kept = kept_output("make", "\n".join(lines)).splitlines()
    assert (kept[0], kept[-1]) == (lines[0], lines[-1])
    assert len(kept) < 200
    (remark,) = set(kept) - set(lines)
    assert "characters left out" in remark


def test_a_cut_never_splits_a_word():
    words = kept_output("curl x", "token0123456789 " * 1000).split()
    assert {word for word in words if "token" in word or word.endswith("89")} == {"token0123456789"}


@pytest.mark.parametrize(
    "command",
    [
        "cat .env",
        "cat '.env.local'|head",
        "grep K <conf/prod.env",
        "x --key=a/id_rsa",
        "cat .env*",
        "git show HEAD:.env",
    ],
)
def test_output_of_a_command_that_names_a_secret_file_is_left_out(command):
    assert kept_output(command, "PASSWORD=hunter2") == WITHHELD


@pytest.mark.parametrize("command", ["cat .env.example", "cat environment.py", "ls keys/"])
def test_harmless_names_keep_their_output(command):
    assert kept_output(command, "text") == "text"


def test_the_end_of_a_key_is_not_kept_without_its_beginning():
    key = "-----BEGIN PRIVATE KEY-----\n" + "QUJD\n" * 600 + "-----END PRIVATE KEY-----\n"
    assert "QUJD" not in kept_output("show-key", "noise\n" * 1000 + key + "done\n")
