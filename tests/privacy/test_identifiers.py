import pytest

from workspaces.privacy.masking import Masker
from workspaces.shapes import Shape

pytestmark = pytest.mark.standalone


def masked(text, patterns=""):
    return Masker.given(patterns, Shape(), "").example(text, "")[0]


@pytest.mark.parametrize(
    ("text", "expected"),
    [
        ("'Ann.O'Lee+x@mail.example.co.uk'.", "'[EMAIL_1]'."),
        ("请联系ann@example.cn谢谢", "请联系[EMAIL_1]谢谢"),
        ("+44 (0)20 7946 0958 or 020 7946 0958 2026-12-25", "[PHONE_1] or [PHONE_1] 2026-12-25"),
        ("(415) 555-0132, 4155550132, +1-415-555-0132", "[PHONE_1], [PHONE_1], [PHONE_1]"),
        ("+33 6 12 34 56 78 / 06.12.34.56.78", "[PHONE_1] / [PHONE_1]"),
        ("030/1234567, 07700\u00a0900123, Tel: 612 345 678", "[PHONE_1], [PHONE_2], Tel: [PHONE_3]"),
        ("4111 1111 1111 1111 12/26 and 4111111111111111", "[CARD_1] 12/26 and [CARD_1]"),
        (
            "3782 822463 10005, ending in 4242, **** **** 4242",
            "[CARD_1], ending in [CARD_2], **** **** [CARD_2]",
        ),
        ("GB82 WEST 1234 5698 7654 32 to be gb82west12345698765432", "[ACCOUNT_1] to be [ACCOUNT_1]"),
        ("BE68 5390 0754 7034 from me", "[ACCOUNT_1] from me"),
        ("Sort code 20-12-26, account no. 12345678.", "Sort code [ACCOUNT_1], account no. [ACCOUNT_2]."),
        ("Account: 12345678, again 1234 5678", "Account: [ACCOUNT_1], again [ACCOUNT_1]"),
        (
            "Routing 021000021, ref 987654321, 123-45-6789",
            "Routing [ACCOUNT_1], ref [ACCOUNT_2], [ACCOUNT_3]",
        ),
    ],
)
def test_identifiers_become_placeholders(text, expected):
    assert masked(text) == masked(expected) == expected


@pytest.mark.parametrize(
    "text",
    [
        "2026-12-25 17:27:04, 01.02.2026 10 days, 25/12/26, 09.00-17.00, 20261225172704, account 2024-2025",
        "$1,250,000.00, 1 250 000 000 €, EUR 123456789, 1000000000, 3.14159265358, +1.2345678",
        "v10.0.19045.3803, 192.168.100.200, react@18.2.0, icon@2x.png, git@github.com:a/b.git",
        "2021 2022 2023 2024, 10 20 30 40 50, 1000 2000 3000 4000, ISBN 978-3-16-148410-0",
        "550e8400-e29b-41d4-a716-446655440000 at 3f2a1234567890bc\n```\nMAX = 2147483647\n```",
    ],
)
def test_dates_prices_versions_and_code_stay(text):
    assert masked(text) == text


def test_masking_again_with_a_pattern_equals_masking_once_with_it():
    text = "ORD-12345 by a@b.org, ord 12345 and ORD-777777777"

    assert masked(masked(text), r"ORD-\d{5}\b") == masked(text, r"ORD-\d{5}\b")
    assert masked(text, r"ORD-\d+") == "[ID_1] by [EMAIL_1], [ID_1] and [ID_2]"
