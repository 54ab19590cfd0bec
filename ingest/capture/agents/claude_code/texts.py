"""Telling what the user typed from what Claude Code wrote in the user's name."""

TYPE_CHECKING = False  # the hook imports this, so it imports nothing slow
if TYPE_CHECKING:
    from ingest.capture.agents.claude_code.records import Block

NOT_TYPED = (
    "<local-command-",
    "<bash-input>",
    "<bash-stdout>",
    "<bash-stderr>",
    "<task-notification>",
    "<teammate-message",
    "<user-prompt-submit-hook>",
    "<ide_opened_file>",
    "<ide_selection>",
    "[Request interrupted by user",
)
_SLASH_COMMAND = ("<command-name>", "<command-message>")
_LOCAL_COMMAND_NOTICE = ("<local-command-caveat>", "Caveat: The messages below were generated")


def texts_of(content: "str | list[Block] | None") -> list[str]:
    if isinstance(content, str):
        return [text] if (text := _without_reminders(content)) else []
    return [text for block in content or () if block.text and (text := _without_reminders(block.text))]


def typed_text(texts: list[str], *, local: bool = False) -> str:
    """The request among a user record's texts. A `local` slash command, like /model, asks nothing."""
    typed = []
    for text in map(str.strip, texts):
        if text.startswith(_SLASH_COMMAND):
            name = between(text, "command-name").removeprefix("/")
            if name and not local:
                typed.append(f"/{name} {between(text, 'command-args')}".rstrip())
        elif text and not text.startswith(NOT_TYPED):
            typed.append(text)
    return "\n\n".join(typed)


def announces_local_command(texts: list[str]) -> bool:
    return any(text.startswith(_LOCAL_COMMAND_NOTICE) for text in texts)


def between(text: str, tag: str) -> str:
    return text.partition(f"<{tag}>")[2].partition(f"</{tag}>")[0].strip()


def _without_reminders(text: str) -> str:
    if "<" not in text:  # one character is found many times as fast as a word
        return text
    kept, *rest = text.split("<system-reminder>")
    for_model = (part.partition("</system-reminder>") for part in rest)
    return kept + "".join(after if end else f"<system-reminder>{inside}" for inside, end, after in for_model)
