"""The importer's rule for what the user typed, applied to a prompt whose blocks were joined into one text."""

import re

from ingest.capture.agents.claude_code.texts import (
    NOT_TYPED,
    announces_local_command,
    between,
    texts_of,
    typed_text,
)

# A transcript marks these in its records, but other tools' hooks send them as prompts.
_INJECTED = (
    "<environment_context>",
    "<user_instructions>",
    "<turn_aborted>",
    "<additional_data>",
    "# AGENTS.md instructions for ",
    "This session is being continued from a previous conversation",
    "Base directory for this skill:",
    "Stop hook feedback:",
)
_TAGS = "|".join(start.strip("<>") for start in (*NOT_TYPED, *_INJECTED) if start.startswith("<"))
_WRAPPER = re.compile(rf"(?:^|(?<=>)) ?<((?:{_TAGS})[\w-]*)", re.MULTILINE)
_IDE_CONTEXT, _IDE_REQUEST = "# Context from my IDE setup:", "## My request for Codex:"


def request_in(prompt: str) -> str:
    text = between(prompt, "user_query") if prompt.rstrip().endswith("</user_query>") else prompt.strip()
    if text.startswith(_IDE_CONTEXT):
        text = text.partition(_IDE_REQUEST)[2]
    blocks = [block.strip() for block in _blocks("".join(texts_of(text)))]
    typed = [b for b in blocks if not b.startswith(_INJECTED) and not announces_local_command([b])]
    return typed_text(typed, local=announces_local_command(blocks) or "<local-command-stdout>" in text)


def _blocks(text: str) -> list[str]:
    """The text cut before each wrapper that starts a line, and after that wrapper's end."""
    blocks, start = [], 0
    while opening := _WRAPPER.search(text, start):
        closing = f"</{opening[1]}>"
        end = text.find(closing, opening.end())
        end = len(text) if end < 0 else end + len(closing)
        blocks += [text[start : opening.start()], text[opening.start() : end]]
        start = end
    return [*blocks, text[start:]]
