"""How `agentrq work` reads what a command prints: as a terminal would, and with an eye for usage limits."""

from datetime import UTC, datetime

import pytest
import time_machine
from hypothesis import given, settings
from hypothesis import strategies as st

from agentrq.work.agents import limit_in_answer, limit_in_error
from agentrq.work.screen import CELLS, Screen

pytestmark = pytest.mark.standalone


def shown(*chunks):
    pieces = []
    screen = Screen(pieces.append)
    for chunk in (*filter(None, chunks), b""):
        screen.feed(chunk)
    return "".join(pieces)


@pytest.mark.parametrize(
    ("printed", "text"),
    [
        ("\x1b[1;32mgrün\x1b[0m\r\n\x1b]0;title\x07a\x00b\x1b]8;;x\x1b\\c\x1b(B", "grün\nabc"),
        ("the wareho\x1b[6D\x1b[K\nwarehouse", "the \nwarehouse"),
        ("\x1b[?25l⠋ \x1b[1G⠙ \x1b[1G\x1b[2K\x1b[?25hDone", "Done"),
        ("10%\r100%\rOK", "OK0%"),
        ("Wait |\b/\b-\b \b\bed", "Waited"),
        ("a 1%\nb 1%\n\x1b[2A\x1b[Ka 100%\n\x1b[Kb 100%\n", "a 100%\nb 100%\n"),
        ("keep\n\x1b7one\ntwo\x1b8\x1b[Jnew", "keep\nnew"),
        ("old\nlines\x1b[2J\x1b[Hnew", "new\n"),
        ("a\x1b[?1049hmenu\nitem\x1b[?1049lb", "ab"),
        ("倉庫の中\x1b[4D\x1b[K!", "倉庫!"),
        ("cafe\u0301s\x1b[1D\x1b[K", "cafe\u0301"),
        ("abcdef\x1b[1G\x1b[2P\x1b[1X\x1b[5Cx", " def x"),
        ("\tindented  \n\n  two", "\tindented  \n\n  two"),
    ],
)
def test_text_is_what_a_terminal_shows_wherever_a_chunk_ends(printed, text):
    data = printed.encode()

    for end in range(len(data)):
        assert shown(data[:end], data[end:]) == text


def test_long_lines_and_long_texts_come_through_whole():
    text = "é倉x" * CELLS + "\n" + "line\n" * 1000

    assert shown(text.encode(), b"\xff") == text + "\ufffd"


def test_text_that_has_scrolled_away_is_not_held():
    pieces = []
    Screen(pieces.append).feed(b"x" * 20 * CELLS)

    assert len("".join(pieces)) >= 19 * CELLS


def test_lines_that_are_being_redrawn_are_held_back():
    pieces = []
    screen = Screen(pieces.append)
    screen.feed(b"Start\n0%\n")
    for percent in range(1, 4):
        screen.feed(b"\x1b[A\x1b[K%d%%\n" % percent)
        screen.settle()
    assert pieces == ["Start\n"]

    screen.feed(b"")
    assert "".join(pieces) == "Start\n3%\n"


CODES = [f"\x1b[{number}{letter}" for number in ("", 1, 2, 999999, "9;9") for letter in "ABCDEFGHJKPXsu"]


@settings(deadline=None)
@given(st.lists(st.sampled_from([*CODES, *"a倉\u0301\n\r\b\x1b\x85"]), max_size=60))
def test_no_code_survives_or_blows_the_text_up(pieces):
    text = shown("".join(pieces).encode())

    assert not set(text) & set("\x1b\r\b\x85")
    assert len(text) <= 510 * len(pieces)


@pytest.mark.parametrize(
    ("message", "minutes"),
    [
        ("You've hit your session limit · resets 3pm (Europe/Berlin)", 121),
        ("5-hour limit reached ∙ resets 9:30am (UTC)\n/upgrade to increase your usage limit.", 1291),
        ("You've hit your limit · resets 11:59am (UTC)", None),
        ("Claude AI usage limit reached|1767272400", 60),
        ("You\u2019ve hit your usage limit. Upgrade to Pro, or try again in 1 day 2 hours 3 minutes.", 1563),
        ("You have exhausted your capacity on this model. Your quota will reset after 1h30m0s.", 90),
        ("You've hit your weekly limit · resets Oct 9, 10am", None),
        ("You've hit your limit · resets 3pm (Nowhere/Land)", None),
        ("You're out of usage credits. Run /usage-credits to keep using it.", None),
        ("Credit balance is too low", None),
        ("You've hit your limit", None),
        ("Usage limit reached", None),
        ("Quota exceeded. Check your plan and billing details.", None),
    ],
)
def test_a_limits_message_is_known_with_its_end(message, minutes):
    with time_machine.travel(datetime(2026, 1, 1, 12, tzinfo=UTC), tick=False):
        seconds = limit_in_answer(message).seconds

    assert (seconds and round(seconds / 60)) == minutes


@pytest.mark.parametrize(
    "answer",
    [
        "",
        "Limit reached",
        "Quota exceeded",
        "Daily limit reached.",
        "The API returns 429 once you've hit your usage limit.",
        "You've hit your usage limit because of the nightly export. Try again tomorrow.",
        "Usage limit reached. I have changed the banner to say so.",
        "The message is:\nYou've hit your limit · resets 3pm",
    ],
)
def test_talk_of_limits_is_an_answer(answer):
    assert limit_in_answer(answer) is None


def test_a_failure_is_a_limit_only_if_it_ends_with_one():
    limit = "ERROR: You've hit your usage limit. Ask Bob."

    assert limit_in_error(f"Reading\n{limit}\ntokens used")
    assert not limit_in_error(f"{limit}\nRetrying\nWorking\nNo disk")
