"""Credentials that are known by where they stand: under a secret's name, or in a URL or a command line."""

import re
from collections.abc import Iterator
from functools import lru_cache

import re2

from ingest.masking.judging import (
    ANY_LITERAL,
    ANY_TEXT,
    KEY_WORDS,
    LOOSE_WORDS,
    NOT_A_WORD,
    PASSWORD_WORDS,
    RANDOM,
    SHORT_PASSWORD_WORDS,
    demand_of,
    is_random,
    is_secret,
)
from ingest.masking.shapes import BYTEWISE, Span

_JUDGED_BYTES = 200
_QUOTE = rb"""\\*["'`]"""
_BREAK = rb"(?:\r?\n[-+]?|\\n)"

# A name is found by its secret word, and is then read back to its start.
_ANYWHERE = "|".join([*PASSWORD_WORDS[:5], "token", r"(?:api|access|private|client).?key"]).encode()
_LAST = "|".join([*PASSWORD_WORDS, *SHORT_PASSWORD_WORDS, *KEY_WORDS, *LOOSE_WORDS, "amz-signature"]).encode()
NAME_END = rb"(?:(?i:%b)[A-Z_.-][\w.-]+|(?i:%b)(?:[_ ]?\d\d?)?)" % (_ANYWHERE, _LAST)
_NAME_START = re.compile(rb"[\w.-]*(?: (?i:ipa|ssecca|terces|etavirp|laesnu))?")  # over the reversed text

# The ways from a name to its value.
_NAME_CLOSED = rb"(?:%b\]?|\*\*)?[ \t]*" % _QUOTE
_ASSIGNED = _NAME_CLOSED + rb"(?:(?:: ?&?[\w\[\]]+ |string )?(?:[:?]|\|\|)?=>?|:-|:(?:\*\*)?|<-)[ \t]*"
_ASSIGNED += rb"(?:(?:\[\]byte|Buffer\.from|String::from|Some|SecretStr)\()?"
_IN_ELEMENT = rb"(?:%b| \w+=\"[^\"<>]*\")?>" % _QUOTE
_IN_PAIR = (  # as in `name: DB_PASSWORD, value: …`
    rb"(?:%b|</\w+>)?(?:[\s,{+]|\\n)*(?:%b)?" % (_QUOTE, _QUOTE)
    + rb"(?:(?i:[\w:]*value|default)(?:%b)? ?[:=] ?|<(?:value|string)>|--value[ =])" % _QUOTE
)
_ON_NEXT_LINE = _NAME_CLOSED + rb"(?::(?: [|>]-?)?|=(?: \(| \\)?)%b[ \t]+" % _BREAK
_AS_ARGUMENT = rb"(?:(?:%b\)?)?(?:,| \|\|| \?\?| or) ?|\()" % _QUOTE
_AFTER_SPACE = rb"(?: is generated for \S+ |[\"']?[ \t]+(?:(?:is|to|was|is:|\|) +)?)"
_LITERAL = rb"(?:[bruL@]?%b)" % _QUOTE
# A word with a digit or jumbled capitals. Asking for one keeps prose away from Python.
_ODD = rb"[^\s\"'`,;()]*(?:\d|[A-Z][a-z]?[A-Z][a-z]?[A-Z][a-z])"
_WAYS = (
    (_ASSIGNED, rb"[^\s=]\S{3}|" + _LITERAL + rb"[^\n]{4}"),
    (_IN_PAIR, rb"\S"),
    (_IN_ELEMENT, rb"[^\s<]+</"),
    (_ON_NEXT_LINE, _LITERAL + b"?" + _ODD),
    (_AS_ARGUMENT, _LITERAL + _ODD),
    (_AFTER_SPACE, _LITERAL + b"|" + _ODD),
)
SETTING_SIGN = NAME_END + b"(?:%b)|-password +[^\\s-]" % b"|".join(b"%b(?:%b)" % way for way in _WAYS)
_SETTING = re2.compile(SETTING_SIGN, BYTEWISE)
_NAME = re.compile(rb"[\w.-]{1,100}+(?: \d(?=:))?")
_WAY = re.compile(
    rb"(?P<pair>%b)|(?P<below>%b)|(?P<assigned>%b)|(?P<element>%b)|(?P<argument>%b(?=%b))|(?P<spaced>%b)"
    % (_IN_PAIR, _ON_NEXT_LINE, _ASSIGNED, _IN_ELEMENT, _AS_ARGUMENT, _LITERAL, _AFTER_SPACE)
)

_SCHEME = rb"(?:(?i:bearer|basic|token|apikey|key) +)?"
_QUOTED = re.compile(rb"""[bruL@]?(\\*["'`])%b(?P<value>(?:(?!\1)(?:\\.|[^\n\\]))++)\1(?!\w)""" % _SCHEME)
# It ends before the next parameter of a URL or a connection string.
_BARE = re.compile(
    rb"""(?:\\*["'`])?%b(?P<value>(?:(?![&;,][\w. -]{1,30}=|</|\\[nrt"'])[^\s"'`\x1b])++)""" % _SCHEME
)
_is_expression = re.compile(
    rb"[-&*!@:\\]*+(?:[(\[{]|[A-Za-z_]\w*+(?:[(\[{<,]|(?:\??\.|::|->)[A-Za-z_$]))"
).match
_is_identifier = re.compile(rb"[-&*!@:]*+[A-Za-z_]\w*+[?!]?").fullmatch
_is_last_word = re.compile(rb"[ \t]*(?:[\r\n]|\\n|\Z| [-#])").match
_long_words = re.compile(rb"[\w+/-]{16,}").findall
_has_digit = re.compile(rb"\d").search
_has_secret_word = re.compile(rb"(?i)pass|pwd|secret|token|key|auth|cred|int\d|float\d").search

_demand_of = lru_cache(maxsize=4096)(demand_of)


def settings_in(content: bytes) -> Iterator[Span]:
    position = 0
    while found := _SETTING.search(content, position):
        rest = _NAME.match(content, found.start())
        assert rest
        position = rest.end()
        name = _name_before(content, found.start()) + rest[0]
        demand = RANDOM if name.endswith(b"Signature") else _demand_of(name.decode())
        way = demand is not None and _WAY.match(content, position, position + _JUDGED_BYTES)
        if demand is not None and way and (span := _secret_after(name, way, demand)):
            yield span
            position = span[1]


def _name_before(content: bytes, end: int) -> bytes:
    found = _NAME_START.match(content[max(end - 60, 0) : end][::-1])
    assert found
    is_after_escape = content.endswith(b"\\", 0, end - found.end()) and found[0].endswith((b"n", b"t"))
    return found[0][::-1][is_after_escape:]


def _secret_after(name: bytes, way: re.Match[bytes], demand: int) -> Span | None:
    content, is_flag = way.string, name.startswith(b"-")
    within = way.end() + _JUDGED_BYTES
    quoted = _QUOTED.match(content, way.end(), within)
    if not (found := quoted or _BARE.match(content, way.end(), within)):
        return None
    start, end = found.span("value")
    value = found["value"] if quoted else _without_punctuation(found["value"])
    if demand == NOT_A_WORD and way[0] == b"=" and b"_" in name and name.isupper() and len(value) > 9:
        demand = ANY_LITERAL  # a variable of the environment
    if way.lastgroup in ("below", "argument") or (way.lastgroup == "spaced" and not is_flag):
        is_statement = quoted and name.isupper() and way.lastgroup == "spaced"  # as in SQL and C
        demand = demand if is_statement else min(demand + 1, RANDOM)
    if not quoted and way.lastgroup != "element":
        if way[0] == b"=" and value.startswith(b"{") and content.endswith(b";" + name, 0, way.start()):
            start, value = start + 1, value[1:]  # ODBC's quotes
        if _is_code(name, way, value, end):
            return None
    if demand == RANDOM and b":" in value.removeprefix(b"base64:"):  # the key of a cache or a map
        return None
    if not _is_secret(value, demand):
        return None
    if end == within and (whole := _BARE.match(content, start)):
        value = _without_punctuation(whole[0])
    return start, start + len(value)


def _is_code(name: bytes, way: re.Match[bytes], value: bytes, end: int) -> bool:
    """Without quotes, a shell or YAML gives a value, but a program names a variable, a type or a call."""
    content = way.string
    is_in_url = content.endswith((b"?", b"&", b";"), 0, way.start() - len(name))
    is_in_shell = name.startswith(b"-") or (way[0] == b"=" and (name[:1].isupper() or is_in_url))
    is_last = content.endswith(value, 0, end) and bool(_is_last_word(content, end))
    is_in_yaml = way[0].startswith(b": ") and is_last
    if _is_expression(value) or value.endswith(b":"):
        is_plain = is_in_shell or (is_in_yaml and not _has_secret_word(value))
        return not (is_plain and _has_digit(value)) and not any(
            is_random(part.decode()) for part in _long_words(value)
        )
    if not _is_identifier(value) or is_random(value.decode()):
        return False
    if _has_digit(value):
        is_declared = b"_" in value or value.isupper() or _has_secret_word(value)
        return bool(is_declared) and not (is_in_shell or is_last)
    if value.isupper() or (b"_" in value and (_has_secret_word(value) or not is_in_shell)):
        return True
    if is_in_shell:
        return way.lastgroup == "spaced" and not is_last
    return not (is_in_yaml and value.islower() and len(value) > 7)


def _without_punctuation(value: bytes) -> bytes:
    """Without the end of the sentence, call or statement around it."""
    return value.rstrip(b".,;)]}\\")


def _is_secret(value: bytes, demand: int) -> bool:
    return is_secret(value[:_JUDGED_BYTES].decode(errors="replace"), demand)


def is_secret_setting(name: str, value: str) -> bool:
    """For a name and a value that are apart already, as in a JSON object."""
    demand = _demand_of(name[-100:])
    if name.lower().endswith("authorization"):
        value = value.rpartition(" ")[2]
    return demand is not None and is_secret(value[:_JUDGED_BYTES], demand)


_ARGUMENTS = rb"(?: +(?:[^\s|;&]+|\\\n))*? +"
_ARGUMENT = rb"""(?:"([^"\n]+)"|'([^'\n]+)'|([^\s"'`;|\\]+))"""
_PIPED = rb"""(?:echo|printf) +(?:-n +)?""" + _ARGUMENT + rb" *\| *"
_USER = rb"""["']?[^\s:"']*:"""
_UNTIL_END = rb"""([^\s"'`\\]+)"""
_STRING = rb"""["']([^"'\s]+)["']"""
# Programs, and the option or arguments before their password.
_PASSWORD_OPTIONS = {
    rb"(?:mysql|mariadb)[\w-]*|7za?": rb"-p",
    rb"sshpass|mongo\w*|(?:docker|podman|az|oc|cf|registry|acr) login|-keychain": rb"-p *",
    rb"(?:redis|valkey)-cli": rb"-a +",
    rb"sqlcmd|bcp|mosquitto_[ps]ub|(?:un)?zip|ipmitool": rb"-P *",
    rb"ldap[a-z]+": rb"-w *",
    rb"ssh-keygen": rb"-[NP] +",
    rb"signtool|xfreerdp": rb"/p[ :]",
    rb"nuget push": rb"-k +",
    rb"auth init": rb"-t +",
    rb"mc alias set": rb"http\S+ \S+ +",
    rb"secrets? set": rb"(?:--body|-b)[ =]",
    rb"htpasswd +-\w*b\w* +\S+|rabbitmqctl (?:add_user|change_password)|config http-basic\S+": rb"\S+ +",
}
_OPTION_OF_CURL = rb"(?:curl|wget)" + _ARGUMENTS
_ENDS_IN_LOGIN = rb"--user[ =]|--?(?:basic-)?auth[ =]|https? -a |BUNDLE_\w+__\w+=|stats auth "
_TAKES_LOGIN = (
    rb"[Aa]uth ?[=:]? ?[(\[]|(?:[Cc]redentials?|\.login)\(|(?:getConnection|PDO|mysqli)\([^,\n]+, ?"
)
_TAKES_KEY = rb"\.(?:sign|verify|encode|decode)|Hmac|Fernet|Stripe|Client|Bot|cookieParser"
_WEBHOOK = rb"hooks\.slack\.com/\w+|discord(?:app)?\.com/api/webhooks|webhook\.office\.com/\w+"
_COOKIES = rb"""(?i:cookie)["']?: |--cookie |%b-b """ % _OPTION_OF_CURL

# In each pattern, the group that takes part is the credential, if it meets the demand.
_PLACES = {
    ANY_TEXT: [
        # A URL's password. Not `host:8765?user=you@example.com`, nor `host:8765/@scope/package`.
        rb"""://[^\s/:@"']*:([^\s/"'?]+|\d*[^\s/"'?\d][^\s"']*[^\s/"'])@[\w\[$<{]""",
    ],
    ANY_LITERAL: [
        rb"""\w:([^\s"':]+)@(?:tcp|unix)\(""",
        rb"""(?:oracle:thin:|(?:sqlplus|expdp|impdp)(?: -\w+)* )\w+/([^\s"']+)@""",
        *(
            b"(?:%b)%b%b%b" % (name, _ARGUMENTS, option, _ARGUMENT)
            for name, option in _PASSWORD_OPTIONS.items()
        ),
        _OPTION_OF_CURL + rb"(?:-[a-zA-Z]*u *|--(?:proxy-)?user[ =])" + _USER + _UNTIL_END,
        rb"""(?:smbclient|lftp)%b-[Uu] *["']?[^\s%%,]+[%%,]%b""" % (_ARGUMENTS, _UNTIL_END),
        _PIPED + rb"(?:[^\n|]*(?:--password-stdin|--with-token|secret (?:set|put|create))|sudo -S)",
        rb"""echo +%b%b["']? *\| *(?:sudo )?chpasswd""" % (_USER, _UNTIL_END),
        rb"(?i:identified (?:with \w+ )?by|set password for \S+ =) +'([^'\s]+)'",
        rb"ConvertTo-SecureString(?: -String)? +" + _STRING,
    ],
    NOT_A_WORD: [
        b"(?:%b)%b%b" % (_ENDS_IN_LOGIN, _USER, _UNTIL_END),
        rb""" (?:-[uU] ?|--user(?:name)?[ =])\S+ +-[pPAw] ?["']?(\d*[A-Za-z][^\s"']+)""",
        rb"(?:net user|AUTH default) (?:\w+ )?" + _UNTIL_END,
        rb"(?:%b)[^,()\n]+, ?%b" % (_TAKES_LOGIN, _STRING),
    ],
    RANDOM: [
        rb"://([\w.~%-]+):?(?:x-oauth-basic)?@",
        rb"[?&](?:code|appid|app_id|ticket)=([\w%+/=.-]{24,})",
        rb"(?:%b)/([\w/@-]+)" % _WEBHOOK,
        rb"""(?:Bearer +|BEARER +|(?i:authorization)["']?: *["']?[\w-]+ )([\w.~+/=:-]{16,})""",
        rb"(?:%b)[^\n]*?(?i:sess|sid|auth|jwt)[\w.-]*=([\w.%%+/=:-]+)" % _COOKIES,
        rb" login +" + _ARGUMENT,
        rb"(?:%b)\((?:[^,()\n]+, ?)?b?%b" % (_TAKES_KEY, _STRING),
    ],
}
PLACES = [(pattern, demand) for demand, patterns in _PLACES.items() for pattern in patterns]


def secrets_at(place: "re2._Regexp", demand: int, content: bytes) -> Iterator[Span]:
    for found in place.finditer(content):
        is_image = content.startswith(b"@sha256:", found.end(found.lastindex))  # a tag, and then a digest
        if _is_secret(found[found.lastindex], demand) and not is_image:
            yield found.span(found.lastindex)
