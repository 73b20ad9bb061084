from datetime import UTC, datetime, timedelta

import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from foundation.errors import Refused
from integrations.automations.timing import checked_timing

pytestmark = pytest.mark.standalone
BERLIN, NEW_YORK = "Europe/Berlin", "America/New_York"


def utc(text):
    return datetime.fromisoformat(text).replace(tzinfo=UTC)


@pytest.mark.parametrize(
    ("cron", "zone", "start", "slots"),
    [
        ("0 9 * * *", BERLIN, "2027-03-27T00:00", "03-27T08:00 03-28T07:00 03-29T07:00"),
        # A skipped hour.
        ("30 2 * * *", BERLIN, "2027-03-27T00:00", "03-27T01:30 03-28T01:00 03-29T00:30"),
        ("*/20 2 * * *", BERLIN, "2027-03-27T12:00", "03-28T01:00 03-29T00:00 03-29T00:20"),
        ("0 */2 * * *", NEW_YORK, "2027-03-14T04:00", "03-14T05:00 03-14T07:00 03-14T08:00"),
        ("0 2,3 * * *", NEW_YORK, "2027-03-14T04:00", "03-14T07:00 03-15T06:00 03-15T07:00"),
        ("0 0 * * *", "America/Santiago", "2027-09-04T00:00", "09-04T04:00 09-05T04:00 09-06T03:00"),
        ("15 2 * * *", "Australia/Lord_Howe", "2027-10-02T00:00", "10-02T15:30 10-03T15:15"),
        # A repeated hour, also when asked from within its second coming.
        ("30 1 * * *", NEW_YORK, "2027-11-06T12:00", "11-07T05:30 11-08T06:30"),
        ("30 1 * * *", NEW_YORK, "2027-11-07T06:10", "11-08T06:30"),
        ("*/30 2 * * *", BERLIN, "2027-10-30T12:00", "10-31T00:00 10-31T00:30 11-01T01:00"),
        # Every hour means every hour.
        ("0 * * * *", BERLIN, "2027-10-30T23:30", "10-31T00:00 10-31T01:00 10-31T02:00"),
        ("0 * * * *", BERLIN, "2027-03-27T23:30", "03-28T00:00 03-28T01:00 03-28T02:00"),
    ],
)
def test_the_slots_are_right_across_a_change_of_the_clocks(cron, zone, start, slots):
    timing, moment = checked_timing(zone, cron), utc(start)
    expected = [utc(f"2027-{slot}") for slot in slots.split()]

    assert timing.upcoming(moment, len(expected)) == expected
    assert [moment := timing.next_after(moment + timedelta(seconds=1)) for _ in expected] == expected


@pytest.mark.parametrize(("wall", "moment"), [("03-28T02:30", "03-28T01:00"), ("10-31T02:30", "10-31T00:30")])
def test_a_single_time_that_is_skipped_or_repeated_is_one_moment(wall, moment):
    once_at = datetime.fromisoformat(f"2027-{wall}")

    assert checked_timing(BERLIN, once_at=once_at).upcoming(utc("2027-01-01"), 5) == [utc(f"2027-{moment}")]


@pytest.mark.parametrize(
    ("zone", "cron", "said"),
    [
        ("Mars/Base", "0 9 * * *", "not a time zone"),
        ("../../etc/passwd", "0 9 * * *", "not a time zone"),
        ("UTC", "* * * * * *", "this has 6"),
        ("UTC", "61 9 * * *", "Bad minute"),
        ("UTC", "0 0 30 2 *", "Bad day-of-month"),
        ("UTC", "0 0 */20 * 1#2", "No date ever fits"),
        ("UTC", "1," * 60 + "1 * * * *", "the limit is 100"),
    ],
)
def test_a_bad_timing_is_refused_with_its_cause(zone, cron, said):
    with pytest.raises(Refused, match=said):
        checked_timing(zone, cron)


@settings(max_examples=200, deadline=None, derandomize=True)
@given(st.integers(0, 4), st.lists(st.sampled_from("* / , - 1 2 5 7 L W # FRI JAN".split()), max_size=5))
def test_any_expression_is_refused_or_explained(place, parts):
    fields = ["0", "9", "*", "*", "*"]
    fields[place] = "".join(parts)
    try:
        timing = checked_timing(BERLIN, " ".join(fields))
    except Refused:
        return
    assert timing.words.endswith(f"({BERLIN})")
    assert timing.next_after(utc("2027-01-01")) > utc("2027-01-01")
