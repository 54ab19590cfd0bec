"""Telling what the user typed from what an agent or an editor wrote in the user's name.

The hook imports this, so it imports nothing slow.
"""

# Elements that are put before or after a request.
_CONTEXT = (
    "<ide_",
    "<system-reminder",
    "<environment_context",
    "<user_instructions",
    "<additional_data",
    "<attached_files",
    "<recommended_plugins",
    "<in-app-browser-context",
    "<session_context",
    "<hook_context",
    "<current_datetime",
    "<system_reminder",
    "<skill>",
    "<skill-context",
)
# Elements that make up a whole message, along with any text after them.
_NOTICES = (
    "<local-command-",
    "<bash-input",
    "<bash-stdout",
    "<bash-stderr",
    "<task-notification",
    "<teammate-message",
    "<user-prompt-submit-hook",
    "<turn_aborted",
    "<subagent_notification",
    "<codex_internal_context",
    "<goal_context",
    "<user_shell_command",
    "<system_notification",
    "<state_snapshot",
)
_NOT_TYPED = (
    *_NOTICES,
    "[Request interrupted by user",
    "# AGENTS.md instructions for ",
    "This session is being continued from a previous conversation",
    "Base directory for this skill:",
    "Stop hook feedback:",
    "Tool loaded.",
    "System: Please continue.",
    "Here is the user's editor context as a JSON object",
    "Here is a summary of changes in the user's editor context",
    "Caveat: The messages below were generated",
)
_SLASH_COMMAND = ("<command-name>", "<command-message>")
_LOCAL_COMMAND_NOTICE = ("<local-command-caveat>", "Caveat: The messages below were generated")
# Codex's editors put sections above the request, and Gemini puts mentioned files below it.
_SECTIONS = (
    "# Context from my IDE setup",
    "# Files mentioned by the user",
    "# In app browser",
    "# Selected text",
)
_REQUEST_HEADING = "\n## My request"
_MENTIONED_FILES = "--- Content from referenced files ---"


def typed_text(texts: list[str], *, local: bool = False) -> str:
    """The request among a message's blocks. A `local` slash command, like /model, asks nothing."""
    typed = []
    for text in map(_unwrapped, texts):
        if text.startswith(_SLASH_COMMAND):
            name = _between(text, "command-name").removeprefix("/")
            if name and not local:
                typed.append(f"/{name} {_between(text, 'command-args')}".rstrip())
        elif text and not text.startswith(_NOT_TYPED):
            typed.append(text)
    return "\n\n".join(typed)


def request_in(prompt: str) -> str:
    """The request in a prompt that another tool's hook sent, with all its blocks joined into one text."""
    local = announces_local_command([prompt.lstrip()]) or "<local-command-stdout>" in prompt
    return typed_text(_around(_NOTICES, _unwrapped(prompt)), local=local)


def announces_local_command(texts: list[str]) -> bool:
    return any(text.startswith(_LOCAL_COMMAND_NOTICE) for text in texts)


def without_reminders(text: str) -> str:
    """Claude Code puts these anywhere, tools' output included."""
    if "<" not in text:  # one character is found many times as fast as a word
        return text
    kept, *rest = text.split("<system-reminder>")
    for_model = (part.partition("</system-reminder>") for part in rest)
    return kept + "".join(after if end else f"<system-reminder>{inside}" for inside, end, after in for_model)


def _unwrapped(text: str) -> str:
    text = without_reminders(text).strip()
    if text.endswith("</user_query>"):
        text = _between(text, "user_query")
    pieces = _around(_CONTEXT, text.partition(_MENTIONED_FILES)[0])
    text = "\n\n".join(filter(None, map(str.strip, pieces)))
    if text.startswith(_SECTIONS) and _REQUEST_HEADING in text:
        return text.partition(_REQUEST_HEADING)[2].partition(":")[2].strip()
    return text


def _around(openings: tuple[str, ...], text: str) -> list[str]:
    """The pieces of the text around each such element that starts a line or follows another element."""
    pieces, start, unclosed = [], 0, set()
    at = text.find("<")
    while at >= 0:
        if text.startswith(openings, at) and text[max(at - 2, start) : at].rstrip(" ")[-1:] in "\n>":
            name = text[at + 1 : at + 80].replace(">", " ").split()[0]
            if name not in unclosed and (end := text.find(f"</{name}>", at)) >= 0:
                pieces.append(text[start:at])
                start = end + len(name) + 3
            else:
                unclosed.add(name)
        at = text.find("<", max(at + 1, start))
    return [*pieces, text[start:]]


def _between(text: str, tag: str) -> str:
    return text.partition(f"<{tag}>")[2].partition(f"</{tag}>")[0].strip()
