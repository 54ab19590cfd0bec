"""Telling a request from a prompt that only lets the agent go on."""

import re

_ASSENT = (
    "y|yes|yeah|yep|yup|ok|okay|k|sure|fine|good|great|perfect|right|correct|agreed|approved?|confirm(ed)?"
    "|lgtm|(sounds|looks) good|please|pls|thanks|thank you|and|now|then|let'?s|go( ahead| on| for it)?"
    "|do (it|that|this|both|so)|continue|proceed|resume|next|keep going|carry on|retry|try again"
    r"|(option )?[a-d\d]|ja|oui|s[ií]|sim|да|weiter|はい|続けて|お願いします|好的?|是的?|继续|네|계속"
)
_ONLY_ASSENT = re.compile(rf"\W*(({_ASSENT})(\W+|$))+", re.IGNORECASE)
_LONGEST_ASSENT = 40


def asks_something(text: str) -> bool:
    return bool(text) and not (len(text) <= _LONGEST_ASSENT and _ONLY_ASSENT.fullmatch(text))
