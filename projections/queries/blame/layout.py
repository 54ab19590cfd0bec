"""Telling a formatter's change to one line from a change of meaning that has the same key."""

import re

_STRING = re.compile(rb""""((?:[^"\\]|\\.)*+)"|'((?:[^'\\]|\\.)*+)'""")
_WORD = re.compile(rb"\w+")
_CASELESS = re.compile(rb"""\b\d[\w.]*|\b[BFRbfr]{1,2}(?=["'])|\\[uUx][0-9A-Fa-f]+""")
_TRAILING_COMMA = re.compile(rb",(?=[)\]}]|$)")
_INVISIBLE = b" \t\r\n\f\v\"';\\"
_OPENS_EXPRESSION = re.compile(
    rb"(?:^|[=,:(\[{]|=>|\b(?:and|assert|del|elif|else|except|for|if|import|in|return|while|with|yield))\s*$"
)
_CLOSES_EXPRESSION = re.compile(rb"\s*(?:$|[,:;)\]}#]|=(?!=)|(?:as|else|for|if|in)\b)")
_EMPTY_BASES = re.compile(rb"^(\s*class \w+)\(\)")
LONGEST_FORMATTED = 2000


def differs_only_in_layout(old: bytes, new: bytes) -> bool:
    if old.strip() == new.strip():
        return True
    if max(len(old), len(new)) > LONGEST_FORMATTED:
        return False
    old, new = (_CASELESS.sub(lambda found: found[0].lower(), line) for line in (old, new))
    if _WORD.findall(old) != _WORD.findall(new) or _strings(old) != _strings(new):
        return False
    if any(line.count(b"(") != line.count(b")") for line in (old, new)):
        return True  # part of a statement that was wrapped anew
    return _marks(old) == _marks(new) or _marks(_unwrapped(old)) == _marks(_unwrapped(new))


def _strings(line: bytes) -> list[bytes]:
    if b'"""' in line or b"'''" in line:  # formatters trim docstrings
        return []
    return [(double or single).translate(None, b"\"'\\") for double, single in _STRING.findall(line)]


def _marks(line: bytes) -> bytes:
    return _TRAILING_COMMA.sub(b"", line.translate(None, _INVISIBLE))


def _unwrapped(line: bytes) -> bytes:
    """The line without the parentheses that hold a whole expression."""
    line = _EMPTY_BASES.sub(rb"\1", line)
    kept, opened = bytearray(line), []
    for found in re.finditer(rb"[()]", line):
        if found[0] == b"(":
            opened.append(found.start())
        elif opened:
            start = opened.pop()
            if _OPENS_EXPRESSION.search(line, 0, start) and _CLOSES_EXPRESSION.match(line, found.end()):
                kept[start] = kept[found.start()] = ord(" ")
    return bytes(kept)
