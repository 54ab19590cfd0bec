"""What well-known programs do to files."""

from itertools import islice, pairwise

from ingest.shell.syntax import Call, parse


def _set(names: str) -> frozenset[str]:
    return frozenset(names.split())


# Programs that write to nothing but their output, unless they are given one of `_WRITING_OPTIONS`.
_READERS = _set(
    "[ [[ base64 basename cat cd cmp column comm cut date df diff dirname du echo egrep fd file find"
    " grep head hexdump id jq ls md5sum nl od paste printf ps pushd popd pwd read readlink realpath rev rg"
    " seq set sha1sum sha256sum stat tac tail test tr tree type uname wc which whoami xxd zcat"
    " done esac exit export fi for local return wait }"
)
_WRITING_OPTIONS = ("-delete", "-exec", "-fls", "-fprint", "-ok", "--exec", "--output", "--pre", "--in-place")
_WRITING_FLAGS = {"base64": "-o", "fd": "-x -X", "tree": "-o"}
_GIT_READERS = _set("blame diff grep log ls-files rev-parse show status")
_KEYWORDS = _set("! { do elif else if then until while")
# Programs that run the program after them, with their own options that take a value.
_WRAPPERS = {
    "command": "", "env": "-u", "exec": "", "nice": "-n", "nohup": "", "sudo": "-u -g -C",
    "time": "-o -f", "timeout": "-s -k", "xargs": "-I -n -P -L -d -s -a", "npx": "-p --prefix", "bunx": "",
    "uvx": "--from --with", "uv run": "--with --project --python --extra --group",
    "poetry run": "", "pipenv run": "", "pdm run": "", "pipx run": "", "bundle exec": "", "npm exec": "",
    "pnpm exec": "", "pnpm dlx": "", "yarn dlx": "",
}  # fmt: skip
# The options with which a program goes to a folder before it does anything else.
_FOLDER_OPTIONS = {
    **dict.fromkeys(("cargo", "go", "ninja", "ruby"), "-C"),
    **dict.fromkeys(("make", "gmake", "poetry"), "-C --directory"),
    **dict.fromkeys(("yarn", "bun"), "--cwd"),
    "env": "-C --chdir", "sudo": "-D --chdir", "git": "-C --work-tree", "uv": "--directory",
    "npm": "-C --prefix", "pnpm": "-C --dir", "composer": "-d --working-dir", "patch": "-d --directory",
    "just": "-d --working-directory", "task": "-d --dir", "mise": "-C --cd", "terraform": "-chdir",
}  # fmt: skip
_OPTIONS_ANYWHERE = _set("composer gmake go make ninja npm patch task")  # and not only before the operands
_SETTINGS = {"git": "-c --git-dir", "cargo": "-Z --config"}  # options whose value is no operand

SHELLS = _set("bash dash ksh sh zsh source .")
INTERPRETERS = _set("bun deno node perl php python Rscript ruby ts-node tsx")
# Programs that leave their input alone, and write a file only where they are told to.
FILTERS = _set("awk base64 cat cut dd head iconv jq pandoc sed sort tail tr uniq xxd zcat")
# Programs whose output may be all of their input in another form.
CONVERTERS = FILTERS | _set(
    "7z bunzip2 bzip2 convert cp csplit ffmpeg gpg gunzip gzip install ln magick mv openssl rsync scp split"
    " tar tee unxz unzip xz zip zstd"
)
# Test runners and linters. They name the files that they read, and write none unless asked to.
CHECKERS = (
    "pytest", "unittest", "tox", "nox", "jest", "vitest", "mocha", "playwright", "cypress", "rspec", "bats",
    "phpunit", "ctest", "test", "go vet", "cargo check", "cargo clippy", "mypy", "pyright", "flake8",
    "pylint", "ruff check", "eslint", "biome", "stylelint", "rubocop", "golangci-lint", "shellcheck", "lint",
    "typecheck", "sleep",
)  # fmt: skip
FIXING_OPTIONS = ("--fix", "--write", "--apply", "--autocorrect", "--update", "--snapshot-update", "-update")
DRY_OPTIONS = _set("--check --diff --dry-run --list-different --noEmit")

_PYTHON, _GO, _C = "*.py *.pyi *.ipynb", "*.go", "*.c *.h *.cc *.cpp *.hpp *.m *.proto"
_WEB = "*.js *.jsx *.mjs *.cjs *.ts *.tsx *.vue *.svelte *.css *.scss *.less *.html *.json"
# The files that each formatter or fixing linter changes.
FORMATTERS = {
    **dict.fromkeys(("black", "ruff", "isort", "autopep8", "yapf", "autoflake", "pyupgrade"), _PYTHON),
    **dict.fromkeys(("gofmt", "gofumpt", "goimports", "go fmt", "golangci-lint"), _GO),
    **dict.fromkeys(("eslint", "biome", "stylelint"), _WEB),
    **dict.fromkeys(("prettier", "dprint", "deno fmt"), f"{_WEB} *.md *.mdx *.yml *.yaml"),
    **dict.fromkeys(("rustfmt", "cargo fmt", "cargo fix", "cargo clippy"), "*.rs"),
    **dict.fromkeys(("pre-commit", "lint-staged", "treefmt", "dos2unix", "unix2dos"), "*"),
    **dict.fromkeys(("spotlessApply", "spotless:apply", "ktlint", "google-java-format"), "*.java *.kt *.kts"),
    **dict.fromkeys(("format", "fmt", "fix"), "*"),  # a task of that name
    "clang-format": _C, "rubocop": "*.rb", "shfmt": "*.sh", "terraform fmt": "*.tf *.tfvars",
    "dart format": "*.dart", "mix format": "*.ex *.exs", "dotnet format": "*.cs", "swiftformat": "*.swift",
    "php-cs-fixer": "*.php", "stylua": "*.lua", "zig fmt": "*.zig", "taplo": "*.toml", "mdformat": "*.md",
}  # fmt: skip
# Those that change words too.
FIXERS = _set("autoflake fix goimports lint-staged php-cs-fixer pre-commit pyupgrade")

_NODE = "package.json package-lock.json npm-shrinkwrap.json yarn.lock pnpm-lock.yaml bun.lock* node_modules"
_ENVIRONMENTS = ".venv venv *.egg-info"
# The files and folders that each package manager keeps.
PACKAGE_MANAGERS = {
    **dict.fromkeys(("npm", "pnpm", "yarn", "bun"), f"{_NODE} .yarn .pnp.*"),
    **dict.fromkeys(("uv", "poetry", "pdm"), f"pyproject.toml uv.lock poetry.lock pdm.lock {_ENVIRONMENTS}"),
    **dict.fromkeys(("pip", "pip3", "venv", "virtualenv"), _ENVIRONMENTS),
    **dict.fromkeys(("pub", "dart", "flutter"), "pubspec.yaml pubspec.lock .dart_tool"),
    "pip-compile": "requirements*.txt", "pipenv": "Pipfile Pipfile.lock",
    "cargo": "Cargo.toml Cargo.lock target",
    "go": "go.mod go.sum go.work go.work.sum vendor", "bundle": "Gemfile Gemfile.lock vendor",
    "composer": "composer.json composer.lock vendor", "mix": "mix.lock deps", "pod": "Podfile.lock Pods",
    "dotnet": "*.csproj packages.lock.json", "terraform": ".terraform.lock.hcl .terraform",
    "nix": "flake.lock",
}  # fmt: skip
MANIFESTS = r"\.(toml|mod|work|csproj)$|^(package|composer)\.json$|^(Pip|Gem)file$|^pubspec\.yaml$|^vendor$"
# With any other subcommand, a package manager leaves the manifests to their owner.
PACKAGE_SUBCOMMANDS = _set(
    "add audit ci dedupe deps.get deps.update flake get i init install link lock mod new remove"
    " require restore rm sync un uninstall up update upgrade version work"
)

_PROTOBUF = "*.pb.* *_pb2*.py *_pb2.pyi *_pb.* *.connect.go"
_GENERATED = "gen generated __generated__ *.gen.* *_gen.* *.generated.* *_generated.* *.g.dart mocks"
BUILD_FOLDERS = "build dist out target obj"
# The files and folders that each generator writes. They also write whatever says that it is generated.
GENERATORS = {
    **dict.fromkeys(("protoc", "grpc_tools.protoc", "buf"), f"{_PROTOBUF} {_GENERATED}"),
    **dict.fromkeys(("generate", "codegen", "graphql-codegen", "build_runner", "mockery"), _GENERATED),
    **dict.fromkeys(("makemigrations", "alembic", "migrate"), "migrations versions"),
    **dict.fromkeys(("build", "tsc", "webpack", "rollup", "esbuild"), f"{BUILD_FOLDERS} *.tsbuildinfo"),
    "go generate": f"{_GENERATED} {_PROTOBUF} *_string.go *_mock.go mock_*.go", "sqlc": "*.sql.go",
}  # fmt: skip
SNAPSHOTS = "__snapshots__ snapshots *.snap *.ambr *.golden"
# What tools can make again, so that removing it loses nothing.
CACHES = _set(f"{BUILD_FOLDERS} node_modules .venv venv __pycache__ .next .cache .pytest_cache coverage")


def invocation(call: Call) -> list[str]:
    """The program and its arguments, without the keywords, variables and wrappers before it."""
    return _unwrapped(call.words)[1]


def located(words: list[str]) -> tuple[list[str], list[str]]:
    """The folders that options such as `make -C` enter, in order, and the invocation without those options.

    The shell opens a call's redirections first, so they do not follow.
    """
    folders, words = _unwrapped(words)
    own, words = _without_folders(words)
    return folders + own, words


def _unwrapped(words: list[str]) -> tuple[list[str], list[str]]:
    """The folders that the wrappers enter, and the words after the wrappers."""
    folders: list[str] = []
    valued, index = "", 0
    while index < len(words):
        word = words[index]
        if word.startswith("-") or (word[:1].isdigit() and word not in CONVERTERS):
            index += 1 + (word in valued.split())  # a wrapper's option, or a number as in `timeout 5`
        elif word in _KEYWORDS or ("=" in word and word.partition("=")[0].isidentifier()):
            index += 1
        else:
            own, (_, *rest) = _without_folders(words[index:])
            program = program_name(word) if word.startswith("/") else word
            names = (" ".join([program, *rest[:1]]), program)
            if not (wrapper := next((name for name in names if name in _WRAPPERS), None)):
                break
            folders += own if wrapper != "npm exec" else []  # which only looks for the program there
            words, valued, index = rest, _WRAPPERS[wrapper], wrapper.count(" ")
    return folders, words[index:]


def _without_folders(words: list[str]) -> tuple[list[str], list[str]]:
    """The folders that one program's own options name, and its other words."""
    name = program_name(words[0]) if words else ""
    if name not in _FOLDER_OPTIONS:
        return [], words
    options, is_anywhere = _FOLDER_OPTIONS[name].split(), name in _OPTIONS_ANYWHERE
    valued = (_WRAPPERS.get(name) or _WRAPPERS.get(f"{name} run", "")).split()
    folders, kept, rest = [], words[:1], iter(words[1:])
    for word in rest:
        option, _, value = word.partition("=")
        if option in options or (word[:2] in options and (value := word[2:])):
            folders.append(value or next(rest, ""))
        elif "-C" in options and word[:1] == "-" and word[1:-1].isalpha() and word[-1] == "C":  # `make -sC`
            folders.append(next(rest, ""))
        elif word in _SETTINGS.get(name, "").split():
            next(rest, "")
        elif not (name == "cargo" and word.startswith("+")):  # a toolchain
            kept += [word, *islice(rest, word in valued)]
            is_anywhere |= word in PACKAGE_SUBCOMMANDS and name in PACKAGE_MANAGERS
            if word == "--" or not (is_anywhere or word.startswith("-") or word == "run"):
                break  # the rest belongs to a subcommand, a script or another program
    return folders, [*kept, *rest]


def second_file(words: list[str]) -> list[str]:
    """The output of `uniq IN OUT` and `xxd IN OUT`, if it is given. Their options take numbers or a name."""
    files = [
        word
        for last, word in pairwise(words)
        if (word == "-" or word[:1] not in "-+0123456789") and last not in ("-n", "-name", "-R")
    ]
    return files[1:2] if program_name(words[0]) in ("uniq", "xxd") else []


def program_name(word: str) -> str:
    name = word.rpartition("/")[2]
    return "python" if name.rstrip("0123456789.") == "python" else name


def git_arguments(words: list[str]) -> list[str]:
    """The subcommand and its arguments, if the program is git."""
    rest = words[1:] if words and program_name(words[0]) == "git" else []
    while rest and rest[0].startswith("-"):
        rest = rest[2 if rest[0] in ("-C", "-c", "--git-dir", "--work-tree") else 1 :]
    return rest


def is_reader(words: list[str]) -> bool:
    """Whether the program writes no file of its own accord."""
    if not words:
        return True
    name = program_name(words[0])
    flags = _WRITING_FLAGS.get(name, "").split()
    if any(word.startswith(_WRITING_OPTIONS) or word in flags for word in words) or second_file(words):
        return False
    if words[:2] == ["sed", "-n"] and len(words) > 2:
        return words[2].lstrip("0123456789,$") == "p" and not any(word[:1] == "-" for word in words[3:])
    is_git_reader = not _GIT_READERS.isdisjoint(git_arguments(words)[:1])
    return is_git_reader or (name in _READERS and not words[0].startswith("."))


def only_reads(command: str) -> bool:
    """Whether the command is sure to leave every working file alone."""
    return all(not call.outputs and is_reader(invocation(call)) for call in parse(command))
