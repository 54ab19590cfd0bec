"""Credentials that are known by their shape alone: providers' keys and tokens, and private keys."""

import re
from collections.abc import Iterator
from string import ascii_lowercase, ascii_uppercase

import re2

from ingest.masking.judging import is_random

Span = tuple[int, int]

BYTEWISE = re2.Options()
BYTEWISE.encoding = re2.Options.Encoding.LATIN1
BYTEWISE.max_mem = 32 << 20

_PROVIDERS_KEYS = (
    rb"sk-(?:ant|proj|svcacct|admin|or|live|test)-[\w-]{16,}",
    rb"sk-[A-Za-z0-9]{20,}",
    rb"[sr]k_(?:live|test)_\w{16,}",
    rb"(?:whsec|gh[pousr]|github_pat|lin_api|glsa|glc|sbp|sb_secret|shp(?:at|ca|pa|ss))_\w{24,}",
    rb"(?:npm|hf|gsk|r8|do[opr]_v1|rubygems|ntn|nfp|sntry[su]|pscale_(?:pw|tkn))_[A-Za-z0-9]{30}[\w+/=-]*",
    rb"(?:gl(?:pat|rt|dt|ptt|cbt)|xox[abeoprs]|xapp|GOCSPX|tskey|PMAK|NRAK|xkeysib|sq0(?:atp|csp))-[\w-]{10,}",
    rb"(?:xai|pplx|nvapi|pypi)-[\w-]{40,}",
    rb"(?:AKIA|ASIA)[A-Z0-9]{16}",
    rb"(?:AIza|ATATT3|ATBB|dckr_pat_|AGE-SECRET-KEY-1)[\w=-]{27,}",
    rb"(?:ya29|hv[sbr]|dp\.(?:st|pt|sa|ct)|SG)\.[\w.-]{24,}",
    rb"dapi[a-f0-9]{32}",
    rb"eyJ[\w-]{8,}\.eyJ[\w-]{8,}\.[\w-]{8,}",  # a JSON Web Token
    rb"LS0tLS1CRUdJTi(?:BSU0Eg|BFQyBQ|BQUklW|BPUEVO)[\w+/=]{16,}",  # a private key, in base64 once more
    rb"backstory_[\w-]{43}",
)
# These have their mark in the middle: Terraform's, Microsoft Entra's and Telegram's.
_MARKED_WITHIN = {
    rb"\.atlasv1\.[\w=-]{40,}": rb"[A-Za-z0-9]+",
    rb"Q~[\w~.-]{31,}": rb"[\w~.]{3}\d",
    rb":AA[\w-]{33,}": rb"(?:bot)?\d{8,}",
}
TOKEN_SIGN = b"|".join([*_PROVIDERS_KEYS, *_MARKED_WITHIN])
_TOKENS = b"|".join([*_PROVIDERS_KEYS, *(start + rest for rest, start in _MARKED_WITHIN.items())])
_TOKEN = re2.compile(rb"(?:\b|\\[nrt]|_|%3D|\[[\d;]*m)(" + _TOKENS + b")", BYTEWISE)
_PREFIX = re.compile(rb"(?:[A-Za-z0-9]{1,8}[-_.]){0,2}")


def tokens_in(content: bytes) -> Iterator[Span]:
    """A provider's prefix before plain words is a name, such as the branch `sk-test-login-page-flow`."""
    for found in _TOKEN.finditer(content):
        token = found[1][:200]
        if _has_random_part(token) or (not _is_words(token) and b"xxxx" not in token.lower()):
            yield found.span(1)


def _has_random_part(token: bytes) -> bool:
    return is_random(_PREFIX.sub(b"", token, count=1).decode())


_is_words = re.compile(rb"(?:(?:[A-Z]?[a-z]{1,15}+\d{0,4}+|[A-Z]{1,15}+|\d{1,8}+)(?:[-_.]|\Z))+").fullmatch

KEY_BORDER_SIGN = rb"-(?:BEGIN|END) [A-Z0-9 ]*PRIVATE KEY"
_KEY_BEGINNING = re.compile(rb"-----BEGIN [A-Z0-9 ]{0,30}PRIVATE KEY[A-Z ]{0,30}-----")
_KEY_END = rb"-----END [A-Z0-9 ]{0,30}PRIVATE KEY[A-Z ]{0,30}-----"
# Between a key's lines there may be headers, or the quotes and calls of the code that holds it.
_NEXT_KEY_LINE = re.compile(rb"(?s:(?!-----).){0,120}?([A-Za-z0-9+/]{16,}+=*)")
_REST_OF_KEY = re.compile(rb"(?s:.{0,80}?)" + _KEY_END)
# A diff may start in the middle of a key.
_KEY_TAIL = re2.compile(
    rb"(?:[A-Za-z0-9+/=]{16,}[\s+\\n-]+)+[A-Za-z0-9+/=]*[\s+\\n-]*" + _KEY_END[4:], BYTEWISE
)


def private_keys_in(content: bytes) -> Iterator[Span]:
    """Code that only mentions a key's first and last lines has nothing random between them."""
    for beginning in _KEY_BEGINNING.finditer(content):
        end = reached = beginning.end()
        while line := _NEXT_KEY_LINE.match(content, reached):
            reached = line.end()
            if is_random(line[1].decode()) or len(line[1]) >= 48:
                end = reached
            elif reached - end > 200:
                break
        if end > beginning.end():
            rest = _REST_OF_KEY.match(content, end)
            yield beginning.start(), rest.end() if rest else end
    yield from (tail.span() for tail in _KEY_TAIL.finditer(content))


_BASE64_AS_ONES = bytes(bytes([byte]).isalnum() or byte in b"+/" for byte in range(256))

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


def may_hold_key_line(content: bytes) -> bool:
    """In RE2, counting to 64 beside the other rules would multiply their states."""
    return b"\1" * 64 in content.translate(_BASE64_AS_ONES)


def key_lines_in(content: bytes) -> Iterator[Span]:
    """Lines from the middle of a key, as in a diff: random base64, as wide as PEM or OpenSSH wraps it.

    A certificate or a public key stays, if its first or last line is there.
    """
    for run in _RUN.finditer(content):
        start, end = run.span()
        if (
            any(_has_both_cases(line[1]) for line in _LINE_OF_RUN.finditer(content, start, end))
            and not _AFTER_PUBLIC_BEGINNING.search(content, max(start - 100, 0), start)
            and not _BEFORE_PUBLIC_END.match(content, end)
        ):
            yield from (line.span(1) for line in _LINE_OF_RUN.finditer(content, start, end))


def _has_both_cases(text: bytes) -> bool:
    return not text.isalpha() and all(
        len(text) - len(text.translate(None, letters.encode())) >= _FEWEST_OF_A_CASE
        for letters in (ascii_uppercase, ascii_lowercase)
    )
