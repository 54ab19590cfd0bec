import base64
from urllib.parse import quote

import pytest

from api.cli.review import review
from api.cli.stats import stats
from api.cli.why import blame
from ingest.capture.client import Client
from ingest.capture.ignoring import PRIVATE_OUTPUT, WITHHELD, kept_private
from ingest.capture.secret_values import KnownSecrets
from ingest.capture.transcripts.rules import ImportRules
from ingest.content.patches import make_patch
from ingest.content.paths import is_secret_file
from ingest.events.base import Place
from ingest.events.conversation import Command, Log, Todo, TodoList
from ingest.events.delivery import Delivery
from ingest.events.files import Checkpoint, Edit
from tests.ingest.capture.transcripts.builders import Codex

VALUE = "Juniper47/otter"
RANDOM = "Zq3" * 8


def put(folder, name, content):
    (folder / name).parent.mkdir(parents=True, exist_ok=True)
    (folder / name).write_bytes(content.encode() if isinstance(content, str) else content)


def imported(repository, *events, is_shared=False):
    for event in events:
        event.place = Place(cwd=str(repository.root))
    deliveries = [Delivery(event=event, id="1") for event in events]
    return [delivery.event for delivery in ImportRules(is_shared=is_shared).select(deliveries)]


def test_secret_files_are_told_from_their_templates_and_from_code():
    secret = (
        ".env .env-prod env.local .envrc.local .dev.vars prod.env.bak env.backup .env~ secrets.yaml "
        ".streamlit/secrets.toml terraform.tfvars terraform.tfstate.backup kubeconfig .my.cnf .vault-token "
        "id_rsa.old example.com.key .aws/credentials.bak app-secrets.json"
    )
    other = (
        ".env.example .env-sample secrets.example.yaml terraform.tfvars.example env.py env.d.ts secrets.py "
        "kubeconfig.go id_rsa.pub process.env app.py.bak locales/en/auth.json"
    )
    assert list(filter(is_secret_file, f"{secret} {other}".split())) == secret.split()


@pytest.mark.parametrize(
    ("name", "content"),
    [
        (".env", f"DB_PASSWORD={VALUE} # the shop's\r\n"),
        (".env", f'DB_PASSWORD="{VALUE}"\n'.encode("utf-16")),
        (".envrc", f"export DATABASE_URL='postgres://app:{VALUE}@db/shop'\n"),
        ("apps/web/.env.local", f"DB=Server=db;User Id=sa;Password={VALUE};\n"),
        ("config/secrets.yml", f"production:\n  api_token: {VALUE}\n"),
        ("credentials.json", f'{{"user":"ada","secret":"{VALUE}","host":"db"}}'),
        (".netrc", f"machine git.example login ada password {VALUE}\n"),
        (".pgpass", f"db:5432:shop:app:{VALUE}\n"),
        (".vault-token", VALUE),
    ],
    ids=range(9),  # pytest puts the id in the environment
)
def test_a_value_in_a_secret_file_is_masked_however_it_is_spelled(repository, name, content):
    assert KnownSecrets(str(repository.root), is_shared=False).masked(VALUE) == VALUE
    put(repository.root, name, content)
    text = f"a{VALUE}b {quote(VALUE, safe='')} {base64.b64encode(VALUE.encode()).decode()}"
    assert KnownSecrets(str(repository.root), is_shared=False).masked(text) == "a[masked]b [masked] [masked]"


def test_only_values_that_are_secret_and_odd_are_masked(repository, monkeypatch):
    kept = {
        "DB_PASSWORD": "postgres",
        "HOST": "db1.internal",
        "CLIENT_ID": "Ab1" * 8,
        "DEV_SECRET": "shop4local",
    }
    put(
        repository.root,
        ".env",
        "".join(f"{name}={value}\n" for name, value in {**kept, "ODD": RANDOM}.items()),
    )
    put(repository.root, ".env.example", "DEV_SECRET=shop4local\n")
    monkeypatch.setenv("DEPLOY_TOKEN", VALUE)
    monkeypatch.setenv("BUILD", "Cd2" * 8)
    text = " ".join([*kept.values(), "Cd2" * 8])
    masked = KnownSecrets(str(repository.root), is_shared=False).masked(f"{text} {VALUE} {RANDOM}")
    assert masked == f"{text} [masked] [masked]"


@pytest.mark.parametrize("token", ["", "a-team-token"])
def test_the_hook_sends_no_known_value_and_no_copy(agent, repository, spool, monkeypatch, token):
    monkeypatch.setenv("BACKSTORY_TOKEN", token)
    monkeypatch.setenv("DEPLOY_TOKEN", RANDOM)
    agent.write("api/.env", f"DB_PASSWORD={VALUE}\n")
    agent.prompt(f"log in with {VALUE}")
    agent.shell("cp api/.env notes.txt")
    agent.write("app.py", f"import db\n\ndb.connect('app', '{VALUE}')\n")
    assert spool.events(Log)[0].content == "log in with [masked]"
    agent.shell("echo $DEPLOY_TOKEN; grep -rho 'Jun.*' api")
    assert spool.events(Command)[-1].output.split() == ["[masked]"] * 2
    edits = spool.edits()
    assert (edits["notes.txt"].withheld, edits["app.py"].withheld) == (True, bool(token))


@pytest.mark.parametrize("is_shared", [False, True])
def test_an_import_leaves_out_known_values_and_copies(repository, is_shared):
    settings = f"HOST=db\nDB_PASSWORD={VALUE}\n".encode()
    put(repository.root, ".env", settings)
    code = f"import db\n\ndb.connect('app', '{VALUE}')\n".encode()
    log, todos, copy, edit = imported(
        repository,
        Log(event_type="assistant_output", content=f"I used {VALUE}."),
        TodoList(items=[Todo(f"Rotate {VALUE}")]),
        Checkpoint(path="notes.txt", content=settings + b"A=1\n"),
        Edit(path="app.py", change_type="added", patch=make_patch(b"", code)),
        is_shared=is_shared,
    )
    assert (log.content, todos.items) == ("I used [masked].", [Todo("Rotate [masked]")])
    assert (copy.content, edit.withheld) == (None, is_shared)


@pytest.mark.parametrize(
    ("command", "folder", "output"),
    [
        ("cat db.conf", "ops/private", PRIVATE_OUTPUT),
        ("cd ops && cat 'private/my db.conf'", None, PRIVATE_OUTPUT),
        ("cat credentials", ".aws", WITHHELD),
        ("cat app.py", None, "text"),
    ],
)
def test_an_import_withholds_output_by_where_the_command_ran(repository, command, folder, output):
    for name, content in {
        "ops/.backstoryignore": "private/\n",
        "ops/private/db.conf": "",
        ".aws/credentials": "",
    }.items():
        put(repository.root, name, content)
    assert imported(repository, Command(command=command, folder=folder, output="text"))[0].output == output


def test_codex_keeps_no_output_from_a_workdir_that_is_ignored(repository, live, cli, tmp_path):
    put(repository.root, ".backstoryignore", "private/\n")
    put(repository.root, "private/db.conf", "")
    session = Codex().turn("look")
    session.call(
        "exec_command", {"cmd": "cat db.conf", "workdir": f"{repository.root}/private"}, "Output:\nhost=db"
    )
    cli("import", session.event("task_complete").save(tmp_path / "rollout.jsonl"))
    [command] = live.get("/terminal-logs/list", event_type="command", hours_ago=0)["logs"]
    assert command["content"] == f"$ cat db.conf\n{PRIVATE_OUTPUT}"


@pytest.mark.parametrize("encoding", ["utf-8-sig", "utf-16", "utf-16-le"])
def test_an_ignore_file_is_obeyed_as_windows_saves_it(repository, encoding):
    put(repository.root, ".backstoryignore", "private.txt\r\nmore/\r\n".encode(encoding))
    paths = [f"{repository.root}/{name}" for name in ("private.txt", "more/a", "app.py")]
    assert kept_private(paths) == set(paths[:2])


@pytest.mark.parametrize(
    "ask", [lambda: blame("app.py"), lambda: stats(code=True), review], ids=["blame", "stats", "review"]
)
def test_a_question_about_files_sends_a_team_server_no_known_secret(repository, live, monkeypatch, ask):
    put(repository.root, ".env", f"DB_PASSWORD={VALUE}\n")
    put(repository.root, "app.py", f"connect('app', '{VALUE}')\n")
    monkeypatch.setenv("BACKSTORY_TOKEN", "a-members-token")
    monkeypatch.chdir(repository.root)
    sent, post = [], Client.post
    monkeypatch.setattr(Client, "post", lambda *call: sent.append(repr(call)) or post(*call))
    ask()
    assert "connect('app', '[masked]')" in "".join(sent)
    assert VALUE not in "".join(sent)
