import base64
import hashlib
import random
import textwrap
from concurrent.futures import ThreadPoolExecutor

import pytest

from ingest.events.conversation import Command
from ingest.log.sink import Sink
from ingest.masking.credentials import mask_content, mask_diff, mask_text
from tests.bench.masking import masked_lines
from tests.harness.credentials import filled, masked_share, read_forms, shows
from tests.harness.history import Recording
from tests.harness.postgres import fetch

BODY = "Zq3" * 12  # joined to its prefix at run time, so that no scanner takes this file for a leak
KEY_BLOCK = f"-----BEGIN RSA {'PRIVATE'} KEY-----\n{BODY}\n{BODY}\n"


def key_lines(seed, width=64):
    return textwrap.wrap(base64.b64encode(random.Random(seed).randbytes(400)).decode(), width)


@pytest.mark.parametrize(
    "text",
    [
        f"export KEY=sk-ant-api03-{BODY}",
        f"sk-{BODY}",
        f"token ghp_{BODY} expired",
        f"\x1b[1mghp_{BODY}",
        f'{{"out": "line\\nghp_{BODY}"}}',
        f"xoxb-{BODY}",
        f"postgres://app:{BODY}@db/prod",
        f"redis://:p@ss{BODY}@cache",
        f"curl -H 'authorization: bearer {BODY}'",
        f'{{"Authorization": "Basic {BODY}"}}',
        f"aws_secret_access_key = {BODY}",
        KEY_BLOCK + "-----END RSA PRIVATE KEY-----",
        KEY_BLOCK,
    ],
)
def test_credentials_are_masked(text):
    masked = mask_text(f"{text} é")
    assert "Zq3" not in masked
    assert masked.endswith(" é")


@pytest.mark.parametrize(
    "text",
    [
        f"a task-{BODY} and a risk-free plan",
        "http://localhost:8765/api?user_id=you@example.com",
        "http://localhost:8765?user_id=you@example.com",
        "git@example.com:team/app.git",
        "postgres://app:${PASSWORD}@db/prod",
        "send Bearer tokens in the Authorization header",
        "git checkout sk-test-refactor-login-page-flow",
        "uses: docker://alpine:3.19@sha256:abc",
        "use Bearer authentication/authorization here",
        'if line == "-----BEGIN PRIVATE KEY-----":\n    important_code()\n'
        'if line == "-----END PRIVATE KEY-----":',
        "export DB_PASSWORD=$DB_PASSWORD",
        'PGPASSWORD="${DB_PASSWORD}" psql',
        "mysql -uroot -p$MYSQL_PASSWORD shop",
        'curl -u "$USER:$API_TOKEN" -H "Authorization: Bearer $TOKEN" https://x.example',
        "postgres://app:$DB_PASSWORD@db/prod",
        "password: ${{ secrets.DB_PASSWORD }}",
        'password: "{{ vault_db_password }}"',
        "set PASSWORD=%DB_PASSWORD%",
        "API_KEY=<your key>\nAPI_KEY=your-api-key-here\nPASSWORD=changeme\nTOKEN=",
        "DB_PASSWORD_FILE=/run/secrets/db_password",
        "PWD=/home/ada/shop2",
        'password = os.environ["DB_PASSWORD"]',
        "connect(password=password, token=settings.token)",
        "def login(password: str, api_key: Optional[str] = None):",
        "const apiKey = process.env.API_KEY;",
        "private_key = ed25519.Ed25519PrivateKey.generate()",
        '{"password": "Password", "max_tokens": 4096, "token_type": "bearer"}',
        "--- PASS: TestIsShadowBranch/7_hex_chars (0.00s)",
        '"minipass": "^7.1.2"',
        "docker run -u 1000 -p 8080:80 shop",
        "http://localhost:4873/@scope/package",
        "commit " + "1a2b3c4d" * 5,
        f"+{hashlib.sha256().hexdigest()}\n-{hashlib.sha256().hexdigest().upper()}\n",
        f'"integrity": "sha384-{key_lines(0)[0]}",\n',
        f"{base64.b64encode(hashlib.sha512().digest()).decode()}\n",
        "    AbstractSingletonProxyFactoryBeanPostProcessorForHttp2XmlReaders,\n",
        "src/main/java/com/Example/Shop2/billing/invoices/export/Handlers\n",
        "\n".join(["-----BEGIN CERTIFICATE-----", *key_lines(0), "-----END CERTIFICATE-----"]),
        "\n+".join(["+-----BEGIN PUBLIC KEY-----", *key_lines(0), ""]),
        "\n".join(["-----BEGIN PGP SIGNATURE-----\n", *key_lines(0), "=abcd\n-----END PGP SIGNATURE-----"]),
    ],
)
def test_other_text_is_kept(text):
    assert mask_text(text) == text


@pytest.mark.parametrize("width", [64, 70])
@pytest.mark.parametrize(
    "form",
    [
        "{}\n",
        "+{}\n",
        "-{}\r\n",
        "     {}\n",
        "{} \n",
        "{},\n",
        "{} \\\n",
        '+  "{}\\n" +\n',
        " b'{}',\n",
        "    12\t{}\n",
        "@@ -3,7 +3,7 @@ {}\n",
    ],
)
def test_lines_from_the_middle_or_end_of_a_key_are_masked(form, width):
    for seed in range(20):
        lines = key_lines(seed, width)
        part = lines[seed % 7 :][: 1 if "@@" in form else seed + 1]
        masked = mask_text("before\n" + "".join(map(form.format, part)) + "after\n")
        assert not any(line[1:] in masked for line in part)
        assert masked.splitlines()[:: len(part) + 1] == ["before", "after"]


@pytest.mark.parametrize("width", [64, 70])
@pytest.mark.parametrize("before", ["-old\n+", "output\n"])
def test_a_key_line_that_ends_a_text_is_masked(before, width):
    text = before + key_lines(1, width)[0]
    assert mask_text(text) == f"{before}[masked]"
    for event in (Command(command="tail", output=text), Command(command="tail", output=text, exit_code=0)):
        assert text.encode() not in Sink(None, "space", "actor").prepare(event, None).body


def test_a_fragment_that_begins_and_ends_within_lines_of_a_key_is_masked():
    first, second, third = key_lines(1)[:3]
    assert mask_text(f"-{first[30:]}\n-{second}\n-{third[:30]}\n+x") == "-[masked]\n" * 3 + "+x"


def test_a_certificate_in_the_same_diff_does_not_excuse_key_lines():
    first, second = key_lines(1)[:2]
    diff = (
        f" -----BEGIN CERTIFICATE-----\n@@ -9 +9 @@\n-{first}\n+{second}\n@@ -30 +30 @@\n -----END X-----\n"
    )
    assert mask_text(diff) == diff.replace(first, "[masked]").replace(second, "[masked]")


def test_only_its_sender_sees_an_edit_that_lies_within_a_key(team, api):
    sender, reader = (team.member(api.space).at(api.space) for _ in range(2))
    lines = [*key_lines(1)[:8], *key_lines(2)[:8]]
    before = "\n".join([KEY_BLOCK.splitlines()[0], *lines, "-----END RSA PRIVATE KEY-----\n"]).encode()
    work, new = Recording(), key_lines(3)[0]
    exact = work.edit("/w/fixture.txt", before, before.replace(lines[8].encode(), new.encode()))
    work.send(sender)
    sender.post(
        "/code-changes",
        file_path="/w/b.txt",
        change_type="edit",
        diff_content=f"@@ -9 +9 @@\n-{lines[8]}\n+{new}",
    )
    for member in (sender, reader):
        answers = [
            member.get("/code-changes/diff", change_id=exact),
            member.get("/code-changes/diff", file_path="b.txt"),
            member.post("/files/blame", file_path="b.txt"),
        ]
        shown = [any(line[1:] in str(answer) for line in (*lines, new)) for answer in answers]
        assert shown == [member is sender] * 3


def test_the_forms_of_common_tools_are_masked():
    assert len(read_forms("forms.txt")) > 300
    assert masked_share("forms.txt", seeds=5) > 0.97


@pytest.mark.parametrize(
    "value",
    ["hunter2", "swordfish", "SuperSecret123", "blue_otter_lamp", "zq81.MadeUp.77x", "Pa$$w0rd", "Zq3" * 400],
)
def test_a_password_is_masked_whole_however_people_choose_it(value):
    for form in (
        "DB_PASSWORD=§",
        "Password=§;",
        '{"password": "§"}',
        "postgres://app:§@db",
        "mysql -p§ shop",
    ):
        assert mask_text(form.replace("§", value)) == form.replace("§", "[masked]")


def test_both_sides_of_a_diff_are_masked_by_a_name_that_they_share():
    diff = "@@ -1,2 +1,2 @@\n - name: DB_PASSWORD\n-  value: {}\n+  value: {}\n"
    assert mask_diff(diff.format("Otter47", "Walnut58").encode()).decode() == diff.format(*["[masked]"] * 2)


def test_masking_keeps_the_lines_around_and_changes_nothing_a_second_time():
    for form in read_forms("forms.txt"):
        masked = mask_text(f"before\n{filled(form, 0)[0]}\nafter")
        assert masked.splitlines()[:: form.count("\n") + 2] == ["before", "after"]
        assert mask_text(masked) == masked


def test_an_event_is_masked_wherever_its_text_would_be():
    for form in read_forms("forms.txt"):
        text, value = filled(form, 0)
        body = Sink(None, "space", "actor").prepare(Command(command=text, exit_code=0), None).body
        assert shows(body.decode("latin-1"), value) == shows(mask_text(text), value), form


@pytest.mark.parametrize("encoding", ["utf-16", "utf-16-be"])
def test_a_file_in_utf_16_is_masked(encoding):
    content = f'é\r\n$t = "ghp_{BODY}"\r\n$password = {BODY}'.encode(encoding)
    assert mask_content(content).decode(encoding) == 'é\r\n$t = "[masked]"\r\n$password = [masked]'


def test_few_lines_of_real_transcripts_are_masked(shared):
    lines, masked = masked_lines(shared / "transcripts")
    assert len(masked) < lines / 20_000


def test_threads_can_mask_at_once():
    with ThreadPoolExecutor(4) as threads:
        assert set(threads.map(mask_content, [b"plain " * 200_000] * 16)) == {b"plain " * 200_000}


def test_masked_content_keeps_its_line_numbers():
    content = f"{KEY_BLOCK}-----END RSA PRIVATE KEY-----\nlast\n".encode()
    assert mask_content(content).splitlines().index(b"last") == content.splitlines().index(b"last")


def test_text_is_masked_before_it_is_stored_and_file_content_is_not(server, api):
    secret = f"ghp_{BODY}"
    metadata = {"nested": [{"key": secret}], "Authorization": f"Custom {BODY}"}
    api.post("/terminal-logs", event_type="user_prompt", content=secret, metadata=metadata)
    api.post("/terminal-logs", event_type="request", metadata={"authorization": BODY})
    api.post(
        "/terminal-logs", event_type="request", metadata={"db_password": BODY, "args": ["--token", BODY]}
    )
    api.post("/git-commits", commit_hash="abc", message=f"use {secret}")
    api.post("/sessions", session_id="s", repo=f"https://me:{BODY}@example.com/app", config={"env": secret})
    api.post("/code-changes", file_path="/repo/.env.local", change_type="edit", diff_content=f"+A={BODY}")
    api.post("/file-checkpoints", file_path="/home/me/.ssh/id_rsa", session_id="s", content=BODY)
    bodies = fetch(server.database_url, "SELECT body FROM log.events WHERE space = $1", api.space)
    assert [b"Zq3" in body for (body,) in bodies] == [False] * 7
    assert api.get("/code-changes", file_path=".env.local")["count"] == 1

    api.post("/file-checkpoints", file_path="/repo/config.py", session_id="s", content=secret)
    assert api.get("/file-checkpoints/reconstruct", file_path="config.py")["content"] == secret
