"""What the words of a prompt show, in any language: whether it names a subject, or only answers the agent.

The lists settle the common cases. For other languages the rules fall back on shape: an answer is short,
follows a question, and names nothing that the agent then talks about.
"""

# ruff: noqa: RUF001 - the lists are in several alphabets
import re
import unicodedata
from functools import lru_cache
from itertools import pairwise
from typing import NamedTuple

_UNSPACED = "\u0e00-\u0eff\u3040-\u30ff\u3400-\u9fff"  # Thai, Lao, Japanese and Chinese
_IS_UNSPACED = re.compile(f"[{_UNSPACED}]")
_HIRAGANA = re.compile("[\u3040-\u309f]+")  # it spells grammar, not subjects
_WORD = re.compile(rf"[{_UNSPACED}]+|[^\W\d_{_UNSPACED}]+")
_HUMP = re.compile(r"(?<=[a-z])(?=[A-Z])")
_STEM_CHARS = 5
_CHARS_READ = 4000
_LONGEST_ANSWER = 300
_SHORTEST_OFFER = 40
_LONG_REPLY = 200


def _folded(text: str) -> str:
    """In lower case and without accents or apostrophes, which people type or leave out as they please."""
    text = text.casefold().replace("'", "").replace("\u2019", "")
    if text.isascii():
        return text
    letters = (char for char in unicodedata.normalize("NFKD", text) if unicodedata.category(char)[0] != "M")
    return unicodedata.normalize("NFC", "".join(letters))


def _listed(words: str) -> frozenset[str]:
    return frozenset(_folded(words).split())


_YES = _listed(
    """y yes yeah yea yep yup ya sure agreed agree approve approved confirm confirmed lgtm sgtm absolutely
    definitely exactly indeed ja jo genau gerne oui ouais si sí claro dale vale sim pode certo tak ano evet
    да давай ага так 네 응 예 좋아 はい うん ええ 好 好的 是 是的 对 可以 行 嗯 同意 نعم כן हाँ ναι ใช่"""
)
_GO_ON = _listed(
    """do go proceed continue resume retry try implement apply start keep carry finish tackle address take
    mach machen mache weiter los fais faites vas allez continuez hazlo haz adelante sigue continúa procede
    faz faça fazer segue prossiga vai fallo procedi devam tiếp tục lanjut kontynuuj dalej pokračuj fortsätt
    jatka продолжай продолжить делай сделай дальше 계속 계속해 진행 진행해 진행해줘 해줘 続けて 続き 続行
    進めて お願い 実装 继续 繼續 开始 执行 做"""
)
_ACTIONS = _listed(
    """add fix remove delete rename update write create make change move use refactor revert replace run
    test check review bump print show document füge entferne behebe schreibe ajoute corrige supprime añade
    agrega arregla elimina adicione corrija remova добавь исправь удали 添加 修复 删除 修改 追加 修正 削除"""
)
# These name nothing when they point into a reply, as in "the second approach".
_POINTERS = _listed(
    """first second third last latter former one ones two three everything rest remaining other others same
    thing things stuff approach suggestion suggestions suggested recommended recommendation recommendations
    proposed proposal plan idea step steps item items point points issue issues work task tasks new 方案"""
)
_SMALL_TALK = _listed(
    """ok okay k kk alright fine good great perfect right correct cool nice awesome excellent please pls plz
    thanks thank thx ty sorry no nope not dont wait hmm hm oh ah hi hello hey well just also too again now
    then next later yet still already ahead on off up out over through until done going sounds looks seems
    works makes sense like want would could should can will shall may lets let give get got need think feel
    guess maybe actually really so and or but if as at by for from in into of to with without about the an a
    i this that these those it its thats them they there here both all each any some more else what which
    how is are was were be been am have has had did does doing im id ill we us our you your me my way option
    options changes follow where left commit commits committed push pushed pr branch open meaningful
    individual separate draft ship exit quit bye stop clear compact q wq b c d
    when after before only implementing
    bitte danke das es gut passt und genauso merci ça le la les et bien très parfait daccord sil te vous
    plaît gracias por favor eso lo el perfecto obrigado obrigada isso beleza grazie va bene perfetto
    спасибо пожалуйста хорошо это и ок 감사합니다 ありがとう 了解 します ください 谢谢 请 吧 了 就 这样 这么
    没问题 选 第 个"""
)
_EMPTY = _YES | _GO_ON | _SMALL_TALK
_FILLER = _EMPTY | _ACTIONS | _POINTERS
_UNSPACED_FILLER = re.compile(f"({'|'.join(sorted(filter(_IS_UNSPACED.match, _FILLER), reverse=True))})")
# Verbs that need no subject to be a request, as in "revert that".
_TELLING = _listed("revert test review refactor document")

_CODE = re.compile(r"`|\w[./_]\w|--\w|[a-z][A-Z]|\w\(")
_COMMAND = re.compile(r"[/$]\w[\w:-]*(?:\s|$)")
_QUESTION = re.compile("[?\uff1f\u061f]")
_INTERJECTION = re.compile(r"\s*([^\W\d_]{1,6})\s*(?:[,.!]\s|[\u3001\uff0c])")
_AUXILIARY = re.compile(r"\bdo (?:we|you|i|they|not)\b", re.IGNORECASE)
_DO_THAT = re.compile(
    r"\b(?:do|implement|try|go with) (?:(?:that|this|it|both|so)\s*(?:[,.!]|$|and\b|then\b|please\b)|#?\d)",
    re.IGNORECASE,
)
_DO_THEM = re.compile(
    r"\b(?:add|address|apply|do|fix|implement) (?:them|those|these|all (?:of th|\d))[^:\n]*$", re.IGNORECASE
)
_LET_US = re.compile(r"\blet(?:'?s|\u2019s| us)\b", re.IGNORECASE)
_SENTENCE_END = re.compile(r"[.?!:]\s")
_POINTS_BACK = re.compile(
    r"\b(?:this|that|these|those|them|it|here|same|again|too|also|both)\b", re.IGNORECASE
)
_CHOICE = re.compile(
    r"(?<![\w.-])(?<!all )(?<!top )(\d{1,2}|[B-F]|(?<=option )[a-fA]|^[a-fA](?=\W*$))(?![\w-]|\.\d)", re.ASCII
)
_OPTION = re.compile(r"^[\s*#>|(-]*(?:option |#)?(\d{1,2}|[a-f])\**\s*[.):|]", re.MULTILINE | re.IGNORECASE)


class Phrasing(NamedTuple):
    subjects: frozenset[str]  # the stems of the words that are no filler
    is_empty: bool  # it only agrees, urges on or ends the session
    is_one_word: bool
    opens_with_yes: bool
    says_yes: bool  # or probably does
    says_go_on: bool
    is_mostly_filler: bool
    is_listed: bool  # its language is one of those above, so its other words mean something
    is_specific: bool  # it has a verb of change, or names something in the code


@lru_cache(maxsize=1024)
def _phrasing(prompt: str) -> Phrasing:
    words = _words(prompt)
    filler = sum(word in _FILLER for word in words)
    opening = _INTERJECTION.match(prompt)
    # An unknown word before a comma, as in "kyllä, tee se", is most likely another language's yes.
    says_yes = not _YES.isdisjoint(words[:2]) or bool(opening and _FILLER.isdisjoint(_words(opening[1])))
    return Phrasing(
        subjects=_stems([word for word in words if word not in _FILLER or word in _TELLING]),
        is_empty=_EMPTY.issuperset(words),
        is_one_word=len(words) == 1,
        opens_with_yes=not _YES.isdisjoint(words[:1]),
        says_yes=says_yes,
        says_go_on=not (_GO_ON.isdisjoint(words[:4]) or _AUXILIARY.search(prompt)),
        is_mostly_filler=2 * filler >= len(words),
        is_listed=filler >= min(2, len(words) / 2),
        is_specific=not _ACTIONS.isdisjoint(words) or bool(_CODE.search(prompt) or _COMMAND.match(prompt)),
    )


def subjects_of(text: str) -> frozenset[str]:
    return _phrasing(text[:_CHARS_READ]).subjects


def share_mentioned(text: str, other: str) -> float:
    """How many of the text's subjects the other text has too, from 0 to 1."""
    subjects = subjects_of(text)
    return len(subjects & _stems(_words(other[-_CHARS_READ:]))) / len(subjects) if subjects else 0


def stands_alone(prompt: str, before: str = "", after: str = "") -> bool:
    """Whether a prompt is a request in itself, given what the agent said just before and after it."""
    said = _phrasing(prompt[:_CHARS_READ])
    count = len(said.subjects)
    if len(before) < _SHORTEST_OFFER and not _asks(before):  # nothing was put forward that it could accept
        is_nudge = before and said.is_one_word and not (said.is_specific or share_mentioned(prompt, after))
        return not (said.is_empty or is_nudge or (before and said.says_yes and count == 0))
    if count == 0 or (count <= (7 if said.says_yes else 3) and accepts(prompt, before)):
        return False
    if said.is_specific or (count > 1 and said.is_listed):
        return True
    return count > (4 if _asks(before) else 2) or share_mentioned(prompt, after) > 1 / 3


def accepts(prompt: str, before: str) -> bool:
    """Whether a prompt takes up what the agent had just put forward, whatever else it asks for."""
    if not before or _COMMAND.match(prompt):
        return False
    said = _phrasing(prompt[:_CHARS_READ])
    if said.opens_with_yes and len(before) >= _LONG_REPLY:  # its offer need not be a question
        return True
    if said.says_yes and (_asks(before) or share_mentioned(prompt, before) >= 1 / 2):
        return True
    if _DO_THAT.search(prompt[:40]) and said.says_go_on:
        return True
    if len(prompt) > _LONGEST_ANSWER:
        return False
    if chosen_part(prompt, before):
        return said.says_go_on or said.is_mostly_filler or bool(_CHOICE.match(prompt))
    if (found := _DO_THEM.search(prompt)) and found.start() < 40:
        return True
    is_urging = said.says_go_on or bool(_LET_US.search(prompt[:20]))
    return is_urging and not _CODE.search(prompt) and share_mentioned(prompt, before) >= 2 / 3


def points_back(request: str, before: str = "", *, is_correction: bool = False) -> bool:
    """Whether a request needs an earlier one to be understood, as "add tests for this" does.

    `before` is the reply that it followed, and `is_correction` says that it cut the agent's work short.
    """
    said = _phrasing(request[:_CHARS_READ])
    if said.opens_with_yes or (len(request) <= _LONGEST_ANSWER and _CHOICE.match(request)):
        return True
    first_sentence = _SENTENCE_END.split(request[:_LONGEST_ANSWER])[0]
    is_long_reply = len(before) >= _LONG_REPLY
    if _POINTS_BACK.search(first_sentence) or is_correction or (is_long_reply and _asks(before)):
        return len(said.subjects) <= 7
    if is_long_reply:
        return len(said.subjects) <= 2
    return said.subjects <= _stems([*_TELLING])  # as in "can we add a test?"


def chosen_part(prompt: str, reply: str) -> str | None:
    """The items of the reply's last numbered list that a prompt such as "2" or "do 1 and 3" picks."""
    picked = {choice.lower() for choice in _CHOICE.findall(prompt[:40])}
    options = list(_OPTION.finditer(reply)) if picked else []
    spans = pairwise([*(option.start() for option in options), len(reply)])
    items = {option[1].lower(): reply[slice(*span)] for option, span in zip(options, spans, strict=True)}
    return "\n".join(text.strip() for name, text in items.items() if name in picked) or None


def _asks(reply: str) -> bool:
    """Whether a reply ends in a question, or in a question and the options for it."""
    paragraphs = reply[-_CHARS_READ:].rsplit("\n\n", 2)
    ending = paragraphs[-2:] if _OPTION.match(paragraphs[-1]) else paragraphs[-1:]
    return any(map(_QUESTION.search, ending))


def _words(text: str) -> list[str]:
    """Text without spaces is cut at its filler."""
    words = _WORD.findall(_folded(_HUMP.sub(" ", text)))
    return (
        words if text.isascii() else [part for word in words for part in _UNSPACED_FILLER.split(word) if part]
    )


def _stems(words: list[str]) -> frozenset[str]:
    """A word's start stands for all its forms. Text without spaces gives each pair of characters."""
    stems: set[str] = set()
    for word in words:
        if _IS_UNSPACED.match(word):
            for run in _HIRAGANA.split(word):
                stems.update(run[start : start + 2] for start in range(len(run) - 1))
        elif len(word) > 1:
            stems.add(word.removesuffix("s")[:_STEM_CHARS])
    return frozenset(stems)
