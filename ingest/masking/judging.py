"""Whether a name is a secret's, and whether a value can be one. The hook imports this, so it has no `re`."""

MASK = "[masked]"
# Raise it when the rules mask more. The views are then rebuilt, with what was stored earlier masked too.
RULES_EDITION = 1

# How much a value must look like a secret, from least to most. A literal is no placeholder.
ANY_TEXT, ANY_LITERAL, NOT_A_WORD, RANDOM = range(4)

PASSWORD_WORDS = ("password", "passwd", "passphrase", "passcode", "secret", "pwd")
SHORT_PASSWORD_WORDS = ("pass", "pw", "psk", "auth")
KEY_WORDS = ("token", "authtok", "credential", "credentials", "authorization", "bearer", "jwt")
# These end the names of many things that are no secret.
LOOSE_WORDS = ("key", "keys", "secrets", "passwords", "salt", "sig", "pat", "encrypt", "dockerconfigjson")
_NAME_PARTS = (*PASSWORD_WORDS, *SHORT_PASSWORD_WORDS, *KEY_WORDS, *LOOSE_WORDS)


def _word_set(text: str) -> frozenset[str]:
    return frozenset(text.split())


_SECRET_KEYS = _word_set(
    "access account admin api app application auth client consumer crypto deploy encryption hmac jwt "
    "licence license master preshared private secret service shared signing subscription unseal"
)
_JOINED_PASSWORDS = _word_set(
    "adminpass bindpw dbpass keypass masterauth pgpass requirepass rootpass rootpw sshpass storepass"
)
# A name with one of these words is that of something harmless, such as a page token or a public key.
_HARMLESS_KINDS = _word_set(
    "by cache cancel cancellation com continuation dedup dedupe foreign gpg host idempotency is "
    "kms lock next object page pagination partition pub public publishable recaptcha render resume "
    "row s3 site sort sync"
)
_HARMLESS_ENDS = _word_set(
    "algorithm arn checksum const count digest dir endpoint env field file fingerprint format hash header id "
    "ids label length name names path pattern prefix provider ref regex sha size type uri url var version"
)
_PLACEHOLDER_WORDS = _word_set(
    "a abc abcd abcdef access admin an and another api app auth bad bar basic baz bearer boolean change "
    "changeit changeme client correct current database db def default demo dev dummy empty env example "
    "existing expired fail failed fake false foo from generated ghp github goes good here hidden id inherit "
    "insert invalid is jwt key local login masked me missing mock my mysql new nil no none not null of old "
    "omitted one optional or other pass passed passphrase passwd password placeholder postgres pwd random "
    "real redacted refresh replace required root same sample secret secure set sk some str string super "
    "test testing the this to todo token true two undefined unknown unset user username valid value very "
    "with wrong xyz yes your"
)
_STAND_INS = _word_set("api key pass passwd password pwd redacted token user xxx xxxx your")
_REFERENCES = ("<", "{{", "((", "[", "arn:", "env:", "file:", "projects/", "vault:", "ENC[")

# Text in outline: `a` for a small letter, `A` for a capital, `0` for a digit and a space for the rest.
_OUTLINE = b"".join(
    b"a" if char.islower() else b"A" if char.isupper() else b"0" if char.isdigit() else b" "
    for char in (bytes([byte]) for byte in range(256))
)
_SWITCHES = (b"aA", b"a0", b"A0", b"0a", b"0A", b"AAa")


def words_of(name: str) -> list[str]:
    """The words of `APIKey2` or `api_key`, in lower case and without digits."""
    words, start, outline = [], 0, _outline(name)
    for at in range(1, len(name) + 1):
        if at == len(name) or outline[at] in b" 0" or outline.startswith((b"aA", b"AAa"), at - 1):
            words.append(name[start:at].lower())
            start = at
        elif outline[at - 1] in b" 0":
            start = at
    return [word for word in words if word.isalpha()]


def demand_of(name: str) -> int | None:
    """What a value under this name must be to count as a secret. None if the name is no secret's."""
    if not any(map(name.lower().__contains__, _NAME_PARTS)):  # quicker than to split most names
        return None
    *before, last = words_of(name) or [""]
    kind = before[-1] if before else ""
    if last in _HARMLESS_ENDS or name in ("OLDPWD", "PASS"):
        return None
    if name == "PWD":  # ODBC's name for a password, and a shell's for its folder
        return NOT_A_WORD
    if last.endswith(PASSWORD_WORDS) or last in _JOINED_PASSWORDS or kind + last == "secretkey":
        return ANY_LITERAL
    if kind in _HARMLESS_KINDS:
        return None
    if last in SHORT_PASSWORD_WORDS or (last.endswith("pass") and not last.endswith(("bypass", "compass"))):
        return ANY_LITERAL if kind and last == "pass" else NOT_A_WORD
    if last.endswith(KEY_WORDS) or (last.endswith("key") and (last[:-3] or kind) in _SECRET_KEYS):
        return NOT_A_WORD
    if last in LOOSE_WORDS:
        return RANDOM
    # A secret's name may end in where it is used, as in DB_PASSWORD_PROD.
    earlier = demand_of("_".join(before[-4:])) if before else None
    return None if earlier in (None, RANDOM) else earlier + 1


def is_harmless(name: str) -> bool:
    """Whether the name says that its value is no secret, as `CLIENT_ID` and `NEXT_PUBLIC_HOST` do."""
    words = words_of(name)
    return not (_HARMLESS_ENDS.isdisjoint(words[-1:]) and _HARMLESS_KINDS.isdisjoint(words))


def is_secret(value: str, demand: int) -> bool:
    """Whether the value looks enough like a secret for the `demand` of its name or place."""
    if len(value) < (3, 4, 6, 16)[demand] or _is_reference(value) or "\\u" in value or "\\x" in value:
        return False
    if is_random(value):
        return "xxxx" not in value.lower()
    if demand == ANY_TEXT:
        return not _STAND_INS.issuperset(words_of(value)) or any(map(str.isdigit, value))
    if demand == RANDOM or _is_placeholder(value):
        return False
    outline = _outline(value).lower()
    if " " in value:  # a sentence, unless it is as odd as a password
        return demand == ANY_LITERAL and value.count(" ") < 6 and b"a0" in outline
    if b"a" not in outline or value.startswith("0x"):
        return demand == ANY_LITERAL and value.isdigit() and len(value) > 5
    return demand == ANY_LITERAL or b"0" in outline


def is_random(value: str) -> bool:
    """Generated text switches between capitals, small letters and digits far more often than names do."""
    if len(value) < 12 or " " in value:
        return False
    outline = _outline(value)
    switches, runs = sum(map(outline.count, _SWITCHES)), outline.split()
    size = sum(map(len, runs))
    if switches >= 4 and switches * 4 >= size + 2 * (b"0" not in outline):
        return True
    if value.count("-") == 4 == len(value) - 32 and switches > 1:  # a UUID
        return True
    letters = size - outline.count(b"0")
    if max(map(len, runs), default=0) < 16 or len(set(value)) < 8 or not letters:
        return False
    has_few_vowels = sum(map(value.lower().count, "aeiouy")) * 10 < letters * 3
    if b"a" in outline and b"A" in outline:
        return has_few_vowels and outline.count(b"Aaa") * 8 < size
    return (has_few_vowels and (size > 19 or switches > 0)) or switches > 2


def _outline(text: str) -> bytes:
    return text.encode("ascii", "replace").translate(_OUTLINE)


def _is_reference(value: str) -> bool:
    """It stands for a secret that is kept elsewhere, or shows only a part of one."""
    if value.startswith(_REFERENCES) or any(map(value.__contains__, ("://", "...", "…", "***", MASK))):
        return True
    if any(opening in value and closing in value.partition(opening)[2] for opening, closing in ("{}", "<>")):
        return "${" in value or not is_random(value)
    if value[0] in "$%/~" or value.startswith(("./", "../")) or (value[0] == "@" and "." in value):
        name = value.strip("$%/~@.")
        return name.isupper() or not is_random(name) or name.startswith(("(", "{"))
    return False


def _is_placeholder(value: str) -> bool:
    """Such as `changeme`, `your-api-key`, `wrong-secret`, `test-token-2` and `xxxx`."""
    words, digits = words_of(value), "".join(filter(str.isdigit, value))
    is_made_up = all(word in _PLACEHOLDER_WORDS or len(set(word)) == 1 for word in words)
    if "your" in words or value == "s3cret":
        return True
    if digits:  # people do choose `admin123`
        return (
            is_made_up
            and digits in "01234567890"
            and ("-" in value or "_" in value or len(digits) < 3 or not words)
        )
    return is_made_up or not value.isascii() or words[-1] in (*PASSWORD_WORDS, "token", "pass", "key")
