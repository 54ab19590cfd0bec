"""What ties a changed file to a command, and what does not."""

import pytest

from ingest.shell.evidence import Witness
from ingest.shell.reach import reach_of

FILES = {
    "/shop/gen.sh": 'cd "$(dirname "$0")"\nOUT=api\nfor n in a b; do date > $OUT/$n.ts; done\ndate >> "$1"\n',
    "/shop/check.sh": "echo checking mine.py\npytest tests\n",
    "/shop/gen.py": 'spec = open("spec.json").read()\nPath(f"models/{name}.py").write_text(spec)\n',
    "/shop/app.py": 'print(open("mine.py").read())\n',
    "/shop/tools/stamp.py": 'open("VERSION.txt", "w").write("1")\n',
    "/shop/Makefile": "OUT = site\nall: docs\ndocs:\n\t@pandoc a.md -o $(OUT)/a.html\ntest:\n\tpytest\n",
    "/shop/package.json": '{"scripts": {"pretty": "prettier --write src", "test":"jest", "gen":"sh gen.sh"}}',
    "pytest": '#!/bin/bash\nrehash "$PWD" *\nexec pyenv exec "$program" "$@"\n',
    "/shop/fix.diff": "--- a/lib/a.c\n+++ b/lib/a.c\n",
    "/shop/top.mk": "all:\n\t$(MAKE) -C src docs\n",
    "/shop/src/Makefile": "docs:\n\tdate > made\n",
    "/shop/src/package.json": '{"scripts": {"gen": "date > made"}}',
}


def evidence(command, name, kind="modified", old="x=1", new="x = 1", output=""):
    reach = reach_of(command, "/shop", FILES.get, {"/shop/src", "/shop/tests"}.__contains__)
    found = Witness(reach, output)
    return found.evidence(f"/shop/{name}", kind, old.encode(), new.encode(), start=new.encode())


@pytest.mark.parametrize(
    ("command", "tied", "untied"),
    [
        ("sed -i 's/=/ = /' a.py && pytest", "a.py", "mine.py"),
        ("cd src && sed -i s/a/b/ *.py", "src/a.py", "a.py src/deep/a.py src/a.md"),
        ("(cd src; date > a); date > b", "src/a b", "a src/b"),
        ("(cd src; date > a); (cd lib; date > b)", "src/a lib/b", "src/lib/b"),
        ("pushd src; date > a; popd; date > b", "src/a b", "a src/b"),
        ("cd src; date > a; cd -; date > b", "src/a b", "a src/b"),
        ("TOP=$(pwd); cd src; date > a; cd $TOP; date > b", "src/a b", "a src/b"),
        ('TOP=$PWD; cd src; cd "${TOP}/lib"; date > a', "lib/a", "a src/a src/lib/a"),
        ("find src -name '*.c' -exec sh -c 'date >> $1' _ {} \\;", "src/a.c", "a.c src/a.h"),
        ("install -m 755 mine.py tool", "tool", "mine.py"),
        ("python -c \"t = ''; open('a.txt', 'w').write(t)\"", "a.txt", "mine.py"),
        ("rm -r $OUT/*; date > $A$B; date > $OUT/stamp", "src/stamp", "mine.py"),
        ("for f in src/*.c; do cc $f > ${f%.c}.s; done", "src/a.s", "mine.py"),
        ("find . -name '*.txt' | xargs sed -i s/a/b/", "a.txt sub/s.txt", "mine.py"),
        ("find src -name '*.c' -exec indent {} \\;", "src/x/a.c", "a.c src/a.h"),
        ("perl -pi -e s/a/b/ $(git ls-files '*.go')", "cmd/a.go", "mine.py"),
        ("grep -rl old src | while read f; do tool $f; done", "src/a.py", "mine.py"),
        ("for f in *.dat; do date >> $f; done", "x.dat", "mine.py"),
        ("cat mine.py | sort > sorted.txt", "sorted.txt", "mine.py"),
        ("sed -n '/def/,/return/p' mine.py; awk '{print $1}' mine.py; sort mine.py", "", "mine.py"),
        ("sort -uo a mine.py 2> log; uniq -f 1 mine.py b; xxd -rp -l 9 mine.py c", "a b c", "mine.py"),
        ("dd if=mine.py of=a 2>&1 | tail -1; pandoc mine.py --output=b > log", "a b", "mine.py"),
        ("""awk '$1 > "a" {print > "b"; printf("%s", $1) >> "c"}' mine.py""", "b c", "a mine.py"),
        ("awk -i inplace '{print}' a", "a", "mine.py"),
        ("env -C src rm a; env --chdir=src date > b; date > c", "b c", "src/b src/c"),
        ("env -C src sed -i s/a/b/ a; uv run --directory src touch b", "src/a src/b", "a b"),
        ("make -C tests; ninja -C tests; task -d tests; just -d tests", "", "tests/mine.py site/a.html"),
        ("git -C src ls-files '*.c' | xargs sed -i s/a/b/", "src/a.c", "a.c"),
        ("git -C src apply < fix.diff", "src/lib/a.c", "lib/a.c"),
        ("patch -p1 -d src < fix.diff", "src/lib/a.c", "lib/a.c src/mine.py"),
        ("git commit -C HEAD", "a.py", ""),
        ("uv run tool --directory out; pnpm gen --dir src", "out/a api/a.ts", "mine.py"),
        ("npm run gen -w src; pnpm gen --filter=src", "", "api/a.ts src/mine.py"),
        ("npm --prefix src i a", "src/package.json package-lock.json", "package.json lib/package.json"),
        ("cd src/ui && pnpm add a", "src/package.json pnpm-lock.yaml", "package.json lib/package.json"),
        ("cargo +nightly -Z unstable-options -C lib add a", "lib/Cargo.toml", "src/Cargo.toml"),
        ("cargo -C src fmt", "src/main.rs", "main.rs"),
        ("go -C lib mod tidy; go generate -C lib", "lib/go.mod lib/a_mock.go", "src/go.mod src/a_mock.go"),
        ("uv add --directory lib httpx", "lib/pyproject.toml uv.lock", "src/pyproject.toml"),
        ("tar xf a.tar -C .; tar xf a.tar --directory=src; unzip a.zip -d src", "", "mine.py src/mine.py"),
        ("mkdir new && tar xf a.tar --directory new", "new/a", "mine.py"),
        ("cp mine.py src && sleep 9", "src/mine.py", "mine.py src/other.py"),
        ("date | tee -a 'a b' src/{c,d}", "src/c src/d", "a src/e"),
        ("sh gen.sh log", "api/a.ts api/b.ts log", "gen.sh api/c.ts"),
        ("bash check.sh", "", "mine.py tests/test_a.py"),
        ("python3.12 gen.py", "models/user.py", "spec.json gen.py mine.py"),
        ("python -c \"(Path('out') / f'{n}.py').write_text(n)\"", "out/a.py", "mine.py"),
        ("python -c \"open(f'{n}.py', 'w')\"", "", "mine.py"),
        ("find scratch -type f -exec mv {} src \\;", "src/s.txt", "mine.py"),
        ("python app.py", "", "app.py mine.py"),
        ("uv run python -m tools.stamp", "VERSION.txt", "mine.py"),
        ("python - <<E\nopen('a.txt', 'w')\nE", "a.txt", "mine.py"),
        ("cat > /tmp/s.sh <<E\ndate > made\nE\nsh /tmp/s.sh", "made", "mine.py"),
        ("make", "site/a.html", "mine.py"),
        ("make test", "", "site/a.html mine.py"),
        ("npm run pretty", "src/a.ts", "a.ts src/a.py"),
        ("npm run gen", "api/a.ts", "package.json"),
        ("npm test", "", "package.json src/a.test.js"),
        ("git apply fix.diff", "lib/a.c", "mine.py"),
        ("pytest tests/ mine.py", "", "tests/test_a.py mine.py"),
        ("python app.py test src", "", "src/a.py"),
        ("ls; ./server $FLAGS", "", "mine.py"),
        ("go test ./...", "", "main.go go.mod"),
        ("npx jest -u", "src/__snapshots__/a.snap", "src/a.js"),
        ("black .", "a.py src/b.py", "notes.md"),
        ("black --check .", "", "a.py"),
        ("ruff check .", "", "a.py"),
        ("docker compose run web ruff format src", "src/a.py", "a.py"),
        ("cargo fmt", "src/main.rs", "Cargo.toml notes.md"),
        ("go fmt ./...", "cmd/a.go", "notes.md"),
        ("npm install left-pad", "package.json package-lock.json node_modules/a/b.js", "mine.js"),
        ("uv add httpx", "pyproject.toml uv.lock", "mine.py"),
        ("go mod tidy", "go.mod go.sum", "main.go"),
        ("protoc --go_out=. api.proto", "api.pb.go", "api.proto main.go"),
        ("python manage.py makemigrations", "shop/migrations/0002_a.py", "shop/models.py"),
        ("unknown-tool --out=site a.md", "site/a.html a.md", "mine.py"),
    ],
)
def test_a_command_is_tied_to_the_files_that_it_names_or_is_known_to_write(command, tied, untied):
    found = {name: evidence(command, name) for name in f"{tied} {untied}".split()}
    assert found == dict.fromkeys(tied.split(), "command") | dict.fromkeys(untied.split(), "none")


@pytest.mark.parametrize(
    "command",
    [
        "make -C src",
        "make docs -sC src",
        "make -j4 --directory=src docs",
        "make -Ctests -C ../src",
        "make -f top.mk",
        "find . -name stamp -exec make -C src \\;",
        "sudo -D src touch made",
        "sudo -u bob -C 5 --chdir=src make",
        "/usr/bin/env -C src touch made",
        "env -C tests touch $PWD/src/made",
        "uv --directory src run touch made",
        "poetry -C src run make",
        "npm --prefix src run gen",
        "npm run gen --prefix=src",
        "npm --prefix tests exec touch src/made",
        "pnpm -C src gen",
        "pnpm run --dir src gen",
        "pnpm -C src exec touch made",
        "yarn --cwd src gen",
        "bun run --cwd src gen",
        "git -c a.b=c -C tests -C ../src mv old made",
    ],
)
def test_an_option_that_names_a_folder_moves_the_program_there_and_gives_it_no_more(command):
    names = [
        "src/made",
        "after",
        "made",
        "src/after",
        "src/mine.py",
        "tests/mine.py",
        "site/a.html",
        "api/a.ts",
    ]
    assert [name for name in names if evidence(f"{command}; date > after", name) != "none"] == names[:2]


@pytest.mark.parametrize(
    ("command", "output", "expected"),
    [
        ("./tool", "src/a.py", "output"),
        ("./tool", "Generated 3 files in src/", "output"),
        ("./tool; git status", "wrote /shop/src/a.py.", "output"),
        ("./tool; git status", "\tmodified:   src/a.py", "none"),
        ("./tool", 'File "src/a.py", line 3', "none"),
        ("./tool", "src/a.py:3: unused import", "none"),
        ("./tool", "Created a project in .", "none"),
        ("pytest", "src/a.py ....", "none"),
    ],
)
def test_output_counts_unless_it_only_tells_what_was_read(command, output, expected):
    assert evidence(command, "src/a.py", output=output) == expected


@pytest.mark.parametrize(
    ("command", "old", "new", "expected"),
    [
        ("black .", "x=1", "x = 1\nmine = 2", "none"),
        ("black .", "x = br'a' 'b'", 'x = rb"ab"', "command"),
        ("black .", "timeout=12", "timeout = 1", "none"),
        ("ruff check --fix .", "x = {k: 1 for k in y}", "x = dict.fromkeys(y, 1)", "command"),
        ("ruff check --fix .", "x = dict()", "x = {}\nby_hand()", "none"),
        ("ruff check --fix .", "def f(a: List[int]): pass", "def f(a: list[int] | None): pass", "command"),
        ("sed -i s/line/L/ a.py", "lines", "Ls", "command"),
        ("sed -i s/line/L/ a.py", "lines", "Ls\nby_hand = 2", "mixed"),
        ("printf 'a\\nb' >> a.py", "", "a\nb\nby hand", "mixed"),
        ("bandit -r .", "x = 1", "x = 1\nby_hand = 2", "none"),
        ("sed -i s/_//g a.py", "one_two_three", "onetwothree", "command"),
        ("echo $RANDOM >> a.py", "", "123", "command"),
        ("./tool", "", "# Code generated by tool. DO NOT EDIT.", "header"),
    ],
)
def test_words_that_the_command_cannot_have_written_show_another_hand(command, old, new, expected):
    assert evidence(command, "a.py", old=old, new=new) == expected


def test_a_formatter_neither_creates_nor_deletes():
    assert {evidence("black .", "a.py", kind) for kind in ("added", "deleted")} == {"none"}
