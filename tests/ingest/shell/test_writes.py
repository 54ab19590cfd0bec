import subprocess

import pytest

from ingest.shell.evidence import PathSet
from ingest.shell.writes import plain_removals, plain_writes


def run(command, folder):
    (folder / "src").mkdir()
    done = subprocess.run(["bash", "-c", command], cwd=folder, capture_output=True, text=True)
    files = {}
    for write in plain_writes(command, str(folder), done.stdout + done.stderr, done.returncode):
        files[write.path] = files.get(write.path, "") * write.appends + write.text
    return files


@pytest.mark.parametrize(
    "command",
    [
        "cat > a.py <<'EOF'\nprint('$HOME > b')\nEOF",
        'cat <<"END" >src/a.py\nx = `1`\nEND\nfalse',
        "cat <<-EOF > a\n\tindented\n\tEOF",
        "cd src && cat > a <<EOF\nplain\nEOF\necho more >> a",
        "mkdir -p new && tee new/a new/b >/dev/null <<'EOF'\nboth\nEOF",
        "cat <<'EOF' | tee -a a\npiped\nEOF",
        "echo 'one  two' three > a; echo -n four >> a",
        "printf '%s\\n' é b > a && printf '100%%\\t☃\\n' > 'b c'",
        "cat <<< word > a 2>/dev/null",
        "set -e\nmkdir new\necho x > new/a\nfalse",
        "set -e\ntrue\necho x > a",
    ],
)
def test_a_plain_write_is_what_the_shell_writes(command, tmp_path):
    found = run(command, tmp_path)
    assert found == {str(path): path.read_text() for path in tmp_path.rglob("*") if path.is_file()} != {}


@pytest.mark.parametrize(
    "command",
    [
        "cat > a <<EOF\n$HOME\nEOF",
        "echo $((1 + 1)) > a",
        "echo * > a",
        "echo 'a\\nb' > a",
        "false && echo x > a",
        "(false) && echo x > a",
        "echo x | env --chdir=src tee a",
        "(true; true) || echo x > a",
        "set -euo pipefail\nfalse\necho x > a",
        "set -o errexit; false; echo x > a",
        "printf %s $'a\\nb' > a",
        "true || echo x > a",
        "true || true && false && echo x > a; true",
        "false && echo x > a; true",
        "if false; then\necho x > a\nfi",
        "echo x > missing/a",
        "cd missing; echo x > a",
        'cd "$PWD/src" && echo x > a',
        "(cd src; true); echo x > a",
        "echo x > a; cd src",
        "echo x 2> a",
        "ls | tee a",
        "sort > a <<EOF\nb\na\nEOF",
        "printf '%d\\n' 010 > a",
    ],
)
def test_a_write_that_the_command_leaves_in_doubt_is_not_claimed(command, tmp_path):
    assert run(command, tmp_path) == {}


def test_a_folder_that_the_command_has_already_entered_is_not_entered_again():
    assert [write.path for write in plain_writes("cd src && echo x > a", "/p/src", "", 0)] == ["/p/src/a"]


@pytest.mark.parametrize(
    "command",
    [
        "rm a; ls a",
        "cat a && rm -f a src/*.py",
        "cd src && rm -- b.py && false",
        "env -C src rm b.py",
        "rm -r src/",
        "git init -q; git add .; git rm -qf a; git rm --cached src/b.py",
        "rm src",
        "rm ''",
        "false && rm a; true",
        "true || rm a",
        "cd gone; rm b.py",
        "cp a saved; rm a; mv saved a",
        "rm a; date > a",
        "echo rm a; rm -f $UNSET",
    ],
)
def test_the_files_that_are_said_to_be_removed_are_gone(command, tmp_path):
    (tmp_path / "src").mkdir()
    for file in (files := [tmp_path / "a", tmp_path / "src/b.py"]):
        file.touch()
    done = subprocess.run(["bash", "-c", command], cwd=tmp_path, capture_output=True, text=True)
    removed = PathSet(
        list(plain_removals(command, str(tmp_path), done.stdout + done.stderr, done.returncode))
    )
    assert [str(file) in removed for file in files] == [not file.exists() for file in files]
