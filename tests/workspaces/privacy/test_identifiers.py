# ruff: noqa: RUF001
import json

import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from workspaces.privacy.masking import Masker
from workspaces.privacy.masking import masked as with_masks
from workspaces.shapes import Shape

pytestmark = pytest.mark.standalone


def masked(text, patterns=""):
    return Masker(patterns, Shape()).text(text)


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
            "Routing [ACCOUNT_1], ref [ID_1], [ID_2]",
        ),
        (
            "Visa ****4242, •••• 4243, card ending in 2031",
            "Visa ****[CARD_1], •••• [CARD_2], card ending in [CARD_3]",
        ),
        ("exp 12/27 CVV 737, PIN 0420", "exp [CARD_1] CVV [CARD_2], PIN [ID_1]"),
        ("refund $20 415-555-0132, or 98765 43210", "refund $20 [PHONE_1], or [PHONE_2]"),
        ("My account number with you is 87654321", "My account number with you is [ACCOUNT_1]"),
        ("Passport X1234567, ann at example dot com", "Passport [ID_1], [EMAIL_1]"),
        ("I was born on 4 March 2001; 2/16/1942", "I was born on [BIRTHDATE_1]; [BIRTHDATE_2]"),
        (
            "電話は０９０－１２３４－５６７８、ｈａｎａ＠ｅｘａｍｐｌｅ．ｏｒｇです",
            "電話は[PHONE_1]、[EMAIL_1]です",
        ),
        ("Dear Will, we will mark it. Ask Mark Baker.", "Dear [NAME_1], we will mark it. Ask [NAME_2]."),
        ("Zorvath Quill wrote. JOHN O'BRIEN too.", "[NAME_1] wrote. [NAME_2] too."),
        ("Grace Long\n7 The Green\nBath\nBA1 2AB", "[NAME_1]\n[ADDRESS_1]\n[ADDRESS_2]\n[ADDRESS_3]"),
        ("Add my wife sue, as my husband mark asked.", "Add my wife [NAME_1], as my husband [NAME_2] asked."),
        ("Young, Mark; Long, Bill. Best, Anna", "[NAME_1], [NAME_2]; [NAME_3], [NAME_4]. Best, [NAME_5]"),
        (
            "AB12 CDE hit M-AB 1234, AB-123-CD and plate 1234 BCD",
            "[ID_1] hit [ID_2], [ID_3] and plate [ID_4]",
        ),
        ("I live in Reading, but we moved from leeds.", "I live in [NAME_1], but we moved from [NAME_2]."),
        ("Django Reinhardt and Mr Kafka use Redis.", "[NAME_1] and Mr [NAME_2] use Redis."),
        ("To 3 Quay St, Newcastle upon Tyne on Monday", "To [ADDRESS_1], [ADDRESS_2] on Monday"),
        ("to 12 high st, reading, rg1 2ab please", "to [ADDRESS_1], [ADDRESS_2], [ADDRESS_3] please"),
        ("It is at the corner of Fifth and Main.", "It is at [ADDRESS_1]."),
        (
            "Return it to Mletačka 24, or send it to Strada Lunga Nr. 7",
            "Return it to [ADDRESS_1], or send it to [ADDRESS_2]",
        ),
        ("Lipová 8/2, 602 00 Brno", "[ADDRESS_1], [ADDRESS_2]"),
        ("1954 Old Course Apt. 589", "[ADDRESS_1]"),
        ("Send it to Anna 3 times.", "Send it to [NAME_1] 3 times."),
        ("8/21 Wattle Glade\nDubbo NSW 2830", "[ADDRESS_1]\n[ADDRESS_2]"),
        ("Thanks,\nBill", "Thanks,\n[NAME_1]"),
        ("See linkedin.com/in/a-weber or @anna_w.", "See linkedin.com/in/[ID_1] or @[ID_2]."),
        ("5100 xxxx xxxx 0008, card no. 5512", "[CARD_1], card no. [CARD_2]"),
        ("SELECT 1 WHERE name = 'Zed Quarn';", "SELECT 1 WHERE name = '[NAME_1]';"),
        ("hi this is priya raman of 14 elm street", "hi this is [NAME_1] of [ADDRESS_1]"),
        ("Please send it to oluwaseun adeyemi today.", "Please send it to [NAME_1] today."),
        (
            "221B Baker Street\nLondon NW1 6XE\n\nThanks for that.",
            "[ADDRESS_1]\n[ADDRESS_2]\n\nThanks for that.",
        ),
        (
            "Frau Fischer, die Rechnung für den Koch geht an die Hauptstraße 12, 10115 Berlin.",
            "Frau [NAME_1], die Rechnung für den Koch geht an die [ADDRESS_1], [ADDRESS_2].",
        ),
        (
            "Je m'appelle Pierre Dupont et j'attends ma commande.",
            "Je m'appelle [NAME_1] et j'attends ma commande.",
        ),
        ("Меня зовут Ольга Петрова, и мой заказ не пришёл.", "Меня зовут [NAME_1], и мой заказ не пришёл."),
        (
            "山田太郎と申します。お客様は東京都渋谷区神南1丁目2-3です。",
            "[NAME_1]と申します。お客様は[ADDRESS_1]です。",
        ),
        ("我叫王小明，请退款。李女士您好。", "我叫[NAME_1]，请退款。[NAME_2]女士您好。"),
        ("저는 김민수입니다. 이영희 고객님께", "저는 [NAME_1]입니다. [NAME_2] 고객님께"),
        ("اسمي أحمد الخطيب وأريد المبلغ على ٠٥٠١٢٣٤٥٦٧", "اسمي [NAME_1] وأريد المبلغ على [PHONE_1]"),
        ("أنا محمد عبد الله، لم يصل طلبي. شكرا، فاطمة", "أنا [NAME_1]، لم يصل طلبي. شكرا، [NAME_2]"),
        ("אני דוד כהן, זה לא הגיע לרחוב הרצל 12", "אני [NAME_1], זה לא הגיע [ADDRESS_1]"),
        ("यह 12 गांधी मार्ग पर नहीं है। धन्यवाद, प्रिया", "यह [ADDRESS_1] पर नहीं है। धन्यवाद, [NAME_1]"),
        ("请退款。\n黄丽华", "请退款。\n[NAME_1]"),
        ("お願いします。\n小鳥遊 花子", "お願いします。\n[NAME_1]"),
        ("안녕하세요, 이서연입니다. 최민수 드림", "안녕하세요, [NAME_1]입니다. [NAME_2] 드림"),
        (
            "Het is niet op Kerkstraat 12, 1017 GC Amsterdam. Groeten, Jan de Boer",
            "Het is niet op [ADDRESS_1], [ADDRESS_2]. Groeten, [NAME_1]",
        ),
        (
            "Ma carte se termine par 4821, au 12 bis rue Haute",
            "Ma carte se termine par [CARD_1], au [ADDRESS_1]",
        ),
        (
            "это не ул. Ленина, д. 5, и не карта *4821",
            "это не [ADDRESS_1], [ADDRESS_2], и не карта *[CARD_1]",
        ),
        ("Die Kundennummer ist 48213", "Die Kundennummer ist [ID_1]"),
        ('{"street": "The Old Rectory", "last4": "4242"}', '{"street": "[ADDRESS_1]", "last4": "[CARD_1]"}'),
        ("मेरा नाम राहुल शर्मा है", "मेरा नाम [NAME_1] है"),
        (
            '```python\nowner = "Anna Weber"  # anna@x.org\n```',
            '```python\nowner = "[NAME_1]"  # [EMAIL_1]\n```',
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
        "```python\nclass Bill(Base):\n    if val: return None\n    elif argv: raise ValueError('Bad')\n```",
        "index 1234567..89abcde 100644\n@@ -1,2 +1,2 @@\n-    conn = db.connect(dsn)\n+    conn = pool",
        "مرحبا، لم يصل طلبي حتى الآن وأريد استرداد المبلغ. شكرا لكم",
        "请尽快发货。\n谢谢",
        "Kubernetes runs Postgres and Grafana on Linux. We moved to Redis. Pay by Mastercard.",
        "Nous avons mis Kubernetes sur le serveur, et il ne marche pas avec Docker.",
        "My wife will call. Can my son bill you? The registration for 2025 is a 1080 HDR film.",
        "Order 12, Blue Widget, 4500 units",
        "import numpy as np\nfor idx, val in enumerate(args):\n    print(idx, kwargs)",
        "## Next Steps\n| Unit Price |\n- Open it on Monday. The API sends JSON to a webhook (`Redis`).",
        "Guten Tag, ich habe meine Kundennummer vergessen und brauche eine Rückerstattung für die Schuhe.",
    ],
)
def test_dates_prices_versions_and_code_stay(text):
    assert masked(text) == text


def test_masking_again_with_a_pattern_equals_masking_once_with_it():
    text = "ORD-12345 by a@b.org, ord 12345 and ORD-777777777"

    assert masked(masked(text), r"ORD-\d{5}\b") == masked(text, r"ORD-\d{5}\b")
    assert masked(text, r"ORD-\d+") == "[ID_1] by [EMAIL_1], [ID_1] and [ID_2]"


PIECES = [
    "Ann Lee",
    "12 Elm Road",
    "a@b.org",
    "020 7946 0958",
    "王小明",
    "[NAME_1]",
    '"',
    "\\",
    "\n",
    " ",
    "😀",
]


@settings(max_examples=60, derandomize=True, deadline=None)
@given(st.lists(st.sampled_from(PIECES) | st.text(max_size=4), max_size=10).map("".join), st.booleans())
def test_any_json_stays_json_and_its_strings_are_masked_as_text_is(text, ensure_ascii):
    output = json.dumps([text], ensure_ascii=ensure_ascii)

    _, masks = Masker("", Shape()).example("", output)

    assert json.loads(with_masks(output, masks)) == [masked(text)]
