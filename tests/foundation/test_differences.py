import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from foundation.differences import differences

pytestmark = pytest.mark.standalone
texts = st.text("ab .\n", max_size=40)


def side(spans, left_out):
    return "".join(span.text for span in spans if span.change != left_out)


@settings(derandomize=True, database=None, deadline=None)
@given(texts, texts)
def test_both_versions_can_be_read_from_the_difference(before, after):
    spans = differences(before, after)

    assert (side(spans, "added"), side(spans, "removed")) == (before, after)


def test_a_long_output_is_compared_by_lines():
    before = "".join(f"line {number} of many\n" for number in range(10_000))

    spans = differences(before, before.replace("line 5000 ", "row 5000 "))

    assert [span.text for span in spans if span.change != "same"] == [
        "line 5000 of many\n",
        "row 5000 of many\n",
    ]
