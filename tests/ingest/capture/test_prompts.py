import pytest
from hypothesis import given
from hypothesis import strategies as st

from ingest.capture.agents.prompts import typed_text

WRAPPED = [
    "<ide_opened_file>cart.py is open.</ide_opened_file> {}",
    "<ide_selection>x < y</ide_selection>\n<ide_opened_file>a</ide_opened_file>{}",
    "{}\n<ide_diagnostics>1 error</ide_diagnostics>",
    "<current_datetime>now</current_datetime>\n\n{}\n\n<system_reminder>to-dos</system_reminder>",
    "# Files mentioned by the user:\n\n## a.png: /a.png\n\n## My request for Codex:\n{}\n",
    "# Context from my IDE setup:\n\n## Open tabs:\n- a.py\n\n## My request:\n{}",
    "{}\n--- Content from referenced files ---\nContent from @a.py:\nx = 1\n--- End of content ---",
    "<attached_files>a.py</attached_files>\n<user_query>\n{}\n</user_query>",
]


@given(st.sampled_from(WRAPPED), st.text("ab <>/#:\n", min_size=1))
def test_context_neither_hides_nor_changes_the_request(wrapped, request_):
    assert typed_text([wrapped.format(request_)]) == request_.strip()


@pytest.mark.parametrize(
    "notice",
    [
        "<task-notification>done</task-notification>\nRead the output file.",
        '<codex_internal_context source="goal">Go on</codex_internal_context>',
        "<session_context>This is the Gemini CLI.</session_context>",
    ],
)
def test_a_notice_is_no_request(notice):
    assert typed_text([notice]) == ""


def test_a_request_may_speak_of_a_wrapper():
    assert typed_text([request := "Strip <ide_selection>x</ide_selection> from it"]) == request
