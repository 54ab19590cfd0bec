"""What is kept of a shell command's output. The hook imports this, so it imports nothing slow."""

from ingest.content.paths import is_secret_file

HEAD_CHARS = TAIL_CHARS = 2000
WITHHELD = "[output left out: the command names a secret file]"

_WORD_BREAKS = str.maketrans(dict.fromkeys("\"'`;|&<>(){}[]=,:*?", " "))


def kept_output(command: str, output: str) -> str:
    if output and any(map(is_secret_file, set(command.translate(_WORD_BREAKS).split()))):
        return WITHHELD
    return head_and_tail(output)


def head_and_tail(text: str) -> str:
    if len(text) <= HEAD_CHARS + TAIL_CHARS:
        return text
    # Half a credential is no longer recognised and masked, so the cuts fall between lines or words.
    head, tail = text[:HEAD_CHARS], text[-TAIL_CHARS:]
    head = head.rpartition("\n")[0] or head.rpartition(" ")[0]
    tail = tail.partition("\n")[2] or tail.partition(" ")[2]
    before_key_end, key_ends, rest = tail.partition("-----END ")
    if key_ends and "-----BEGIN " not in before_key_end:  # the cut fell inside a key
        tail = key_ends + rest
    return f"{head}\n[… {len(text) - len(head) - len(tail):,} characters left out …]\n{tail}"
