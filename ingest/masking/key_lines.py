"""Lines from the middle of a private key, which a diff shows without the key's first or last line.

They are known by their shape: random base64, alone on a line, as wide as PEM or OpenSSH wraps it.
"""

import re
from collections.abc import Iterator
from string import ascii_lowercase, ascii_uppercase

KEY_LINE_SIGN = rb"[A-Za-z0-9+/]{64}"

_HUNK_HEADER = rb"(?:@@ [-+\d, ]++@@)?"  # git repeats an earlier line behind it
_LEAD = rb"(?: *+\d++[\t:-]|[-+])?[ \t#]*+(?:b?[\"'])?"  # a line number or a diff's mark, and a quote
_END = rb"(?:\\r)?(?:\\n)?[\"']?[ ,;+\\]{0,4}\r?(?:\n|\Z)"
_WHOLE = rb"[A-Za-z0-9+/]{64}(?:[A-Za-z0-9+/]{6})?"
_PART = rb"[A-Za-z0-9+/]{16,70}={0,2}|[A-Za-z0-9+/]{1,15}={1,2}"
_WHOLE_LINE, _LINE = (b"%b(%b)%b" % (_LEAD, text, _END) for text in (_WHOLE, _PART))
# A key's last line is shorter, and a diff may show two of them. A fragment may begin within a line.
_RUN = re.compile(b"^%b(?:%b)?(?:%b)+(?:%b){0,2}" % (_HUNK_HEADER, _LINE, _WHOLE_LINE, _LINE), re.MULTILINE)
_LINE_OF_RUN = re.compile(_HUNK_HEADER + _LINE)
_FEWEST_OF_A_CASE = 14  # random lines have about 26; hashes, paths and names have few of one or the other
_PUBLIC = rb"(?![A-Z0-9 ]*PRIVATE)[A-Z0-9 ]+-----"
_AFTER_PUBLIC_BEGINNING = re.compile(rb"-----BEGIN " + _PUBLIC + rb"[^@\n]*\n\Z")
_BEFORE_PUBLIC_END = re.compile(rb"[^@]{0,60}?-----END " + _PUBLIC)


def key_lines_in(content: bytes) -> Iterator[tuple[int, int]]:
    """Their spans. A certificate or a public key is let be, if its first or last line is there."""
    for run in _RUN.finditer(content):
        start, end = run.span()
        if (
            any(_is_random(line[1]) for line in _LINE_OF_RUN.finditer(content, start, end))
            and not _AFTER_PUBLIC_BEGINNING.search(content, max(start - 100, 0), start)
            and not _BEFORE_PUBLIC_END.match(content, end)
        ):
            yield from (line.span(1) for line in _LINE_OF_RUN.finditer(content, start, end))


def _is_random(text: bytes) -> bool:
    return not text.isalpha() and all(
        len(text) - len(text.translate(None, letters.encode())) >= _FEWEST_OF_A_CASE
        for letters in (ascii_uppercase, ascii_lowercase)
    )
