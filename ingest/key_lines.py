"""Lines from the middle of a private key, which a diff shows without the key's first or last line.

They are known by their shape: random base64, alone on a line, as wide as PEM or OpenSSH wraps it.
"""

import re
from collections.abc import Iterator
from string import ascii_lowercase, ascii_uppercase

# Hyperscan looks for these twice as fast one by one as it does for a class of their last characters.
KEY_LINE_SIGNS = [rb"[A-Za-z0-9+/]{64}" + end for end in (rb"[\r\n]", rb"\\", b'"', b"'")]

_BASE64_LINE = re.compile(
    # git repeats an earlier line in a hunk's header, and `cat -n` and `grep -n` number theirs.
    rb"^(?:@@ [-+\d, ]++@@| *+\d++[\t:-]|[-+])?[ \t#]*+(?:b?[\"'])?"
    rb"([A-Za-z0-9+/]{16,70}={0,2}|[A-Za-z0-9+/]{1,15}={1,2})"
    rb"(?:\\r)?(?:\\n)?[\"']?[ ,;+\\]{0,4}\r?$",  # the end of a string literal
    re.MULTILINE,
)
_WIDTHS = (63, 64, 69, 70)  # a line's own leading plus passes for a diff's
_FEWEST_OF_A_CASE = 14  # random lines have about 26; hashes, paths and names have few of one or the other
_PUBLIC = rb"(?![A-Z0-9 ]*PRIVATE)[A-Z0-9 ]+-----"
_AFTER_PUBLIC_BEGINNING = re.compile(rb"-----BEGIN " + _PUBLIC + rb"[^@\n]*\n\Z")
_BEFORE_PUBLIC_END = re.compile(rb"[^@]{0,60}?-----END " + _PUBLIC)


def key_lines_in(content: bytes) -> Iterator[tuple[int, int]]:
    """Their spans. A certificate or a public key is let be, if its first or last line is there."""
    for run in _runs(content):
        start, end = run[0].start(), run[-1].end()
        if any(_is_key_line(line[1]) for line in run) and not (
            _AFTER_PUBLIC_BEGINNING.search(content, max(start - 100, 0), start)
            or _BEFORE_PUBLIC_END.match(content, end)
        ):
            yield from (line.span(1) for line in run)


def _runs(content: bytes) -> Iterator[list[re.Match[bytes]]]:
    run: list[re.Match[bytes]] = []
    for line in _BASE64_LINE.finditer(content):
        if run and (line.start() > run[-1].end() + 1 or line[0].startswith(b"@@")):
            yield run
            run = []
        run.append(line)
    if run:
        yield run


def _is_key_line(text: bytes) -> bool:
    return (
        len(text) in _WIDTHS
        and not text.isalpha()
        and all(
            len(text) - len(text.translate(None, letters.encode())) >= _FEWEST_OF_A_CASE
            for letters in (ascii_uppercase, ascii_lowercase)
        )
    )
