# ruff: noqa: RUF001 - the prompts are in several alphabets
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from projections.queries.phrasing import accepts, chosen_part, points_back, stands_alone

OFFER = "The timeouts come from the gateway. I could retry each charge three times. Shall I?"
OPTIONS = "There are two ways:\n\n1. Cache the rates\n2. **Poll** the bank\n\nWhich do you prefer?"
DONE = "Done. The export now streams its rows, and all tests pass. Anything else?"


@pytest.mark.parametrize(
    "prompt",
    [
        *("yes", "Go ahead.", "ok, let's do that", "fix it", "👍", "sounds good, please proceed", "yxes"),
        *("yes, but keep the old name", "go ahead and commit", "let's do the retry"),
        *("ja, mach das bitte", "oui vas-y", "sí, hazlo", "pode fazer", "да, давай", "好的，继续吧"),
        *("はい、お願いします", "네 진행해 주세요", "ทำเลย", "हाँ कर दो"),
        *("kyllä, tee se niin kuin ehdotit", "rendben csináld", "ndiyo endelea"),  # in no list
    ],
)
def test_an_answer_to_an_offer_is_no_request(prompt):
    assert not stands_alone(prompt, OFFER, "Adding the loop.")


@pytest.mark.parametrize(
    ("prompt", "reply"),
    [
        ("fix typos", "Sure."),
        ("revert that", "Sure."),
        ("dark mode", "Adding a dark theme and a switch for the mode."),
        ("/simplify", "Reading the diff."),
        ("ok, now add logging", "Sure."),
        ("do we have tests for the export?", "No."),
        ("修复登录页面的错误", "好。"),
        ("ログイン画面にエラー表示を追加して", "はい。"),
        ("lisää tumma teema", "Lisään tumman teeman."),
        ("Dodaj walidację adresu w formularzu rejestracji", "Dobrze."),
    ],
)
def test_a_short_request_stands_alone_even_after_a_question(prompt, reply):
    assert (stands_alone(prompt, DONE, reply), accepts(prompt, DONE)) == (True, False)


@pytest.mark.parametrize("prompt", ["2", "option 2", "let's do 2, but only daily", "#2 please", "方案2"])
def test_a_number_picks_its_option(prompt):
    assert not stands_alone(prompt, OPTIONS)
    assert chosen_part(prompt, OPTIONS).startswith("2. **Poll** the bank")


def test_a_request_of_its_own_can_accept_an_offer_too():
    prompt = "ok, let's do that, and move the ledger, invoices and receipts to their own package"
    assert (stands_alone(prompt, OFFER), accepts(prompt, OFFER)) == (True, True)


@pytest.mark.parametrize(
    "prompt",
    [
        "yes, start implementing and keep reviewing after each phase, only stop if you need feedback",
        "let's fix them all in one large PR",
        "let's first fix the stale rates",
        "Can you fix all 2",
    ],
)
def test_an_offer_that_is_no_question_can_be_accepted(prompt):
    offer = (
        "I found two faults.\n1. The rates are stale\n2. The bank is polled\n\n" + "I can mend both. " * 10
    )
    assert (stands_alone(prompt, offer), accepts(prompt, offer), chosen_part(prompt, offer)) == (
        False,
        True,
        None,
    )


def test_only_a_request_that_lacks_its_subject_points_back():
    pointing = ("can we add a test?", "Rename it to fetch", "yes, and update the changelog")
    whole = ("add logging", "Customers were charged twice. Fix it.", "修复登录页面的错误")
    assert [*filter(points_back, pointing + whole)] == [*pointing]
    assert [points_back("the ledger is in ../books", before) for before in (DONE, OFFER * 3)] == [False, True]


def test_a_number_in_a_request_picks_nothing():
    prompt = "Raise the upload limit to 2 megabytes"
    assert (stands_alone(prompt, OPTIONS), accepts(prompt, OPTIONS)) == (True, False)


@settings(max_examples=100, derandomize=True, deadline=None)
@given(st.text(), st.text())
def test_a_prompt_accepts_nothing_where_nothing_was_said(prompt, after):
    stands_alone(prompt, after, after)
    assert (accepts(prompt, ""), chosen_part(prompt, "")) == (False, None)
