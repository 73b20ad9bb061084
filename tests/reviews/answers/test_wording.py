"""Model-labelled questions and answers, on one task."""

import pytest

from reviews.answers.wording import lesson_from
from workspaces.privacy.masking import details_from, details_of

TASK = """Hello, I ordered a Dyson fan (order 88213-XK) to 14 Elm Road, Leeds and it is broken. My card ends
in 4421. Write to maria.lopez@mail.example or call +44 7700 900123. Regards, Maria Lopez"""

GENERAL = [
    ("How long do refunds take?", "Five days"),
    ("Where is the refund policy?", "On the help page."),
    ("Do we ship to Canada?", "yes"),
    ("Which courier do we use?", "Royal Mail, or DHL for anything abroad."),
    ("What is the support phone number?", "+44 20 7946 0018"),
    ("Maria Lopez has a broken fan. What is the warranty period?", "Two years."),
    ("When will Maria get her refund?", "Refunds take five working days."),
    ("Can I refund this order without a receipt?", "Yes, we never ask for receipts."),
    ("Should prices include VAT?", "Always."),
    ("What should I tell the customer about delivery times?", "3-5 working days within the UK"),
    ("British or American spelling?", "British"),
    ("I need the opening hours to finish.", "Monday to Friday, 9 to 5."),
    ("Who handles legal complaints?", "Our counsel, Priya Nair."),
    ("How do password resets work?", "Through the link on the sign-in page."),
    ("Wie lange dauert eine Rückerstattung?", "Fünf Werktage."),
    ("返金には何日かかりますか\uff1f", "5営業日です。"),
    ("Is there a fee for international transfers?", "1.5%, at least £2."),
    ("Which Python version should the code target?", "3.12"),
    ("Is it possible to change a delivery date?", "Up to 24 hours before."),
    ("Where are returns sent?", "Unit 4, 22 Canal Street, Manchester M1 3HE"),
    ("Are Dyson products covered by the warranty?", "Yes, for two years."),
]
ONE_CASE = [
    ("Has Maria Lopez been refunded?", "Yes, on Monday."),
    ("What is the status of order 88213-XK?", "Shipped."),
    ("Should I give this customer a discount?", "Yes, 10%."),
    ("Where is her order?", "At the depot."),
    ("Can I waive the fee?", "Yes, just this once."),
    ("What is the admin password?", "hunter-two"),
    ("How do I call the billing service?", "Use sk_live_51Hx9aB3cD4eF5gH6iJ7kL8"),
    ("What is the customer's date of birth?", "4 May 1980"),
    ("What is the delivery address?", "9 Oak Lane, York YO1 7HH"),
    ("Did the payment go through?", "No."),
    ("What is the tracking number?", "JD0146000033"),
    ("Should I send it?", "Yes"),
    ("How long do refunds take?", "No idea, ask somebody else."),
    ("Which account do you mean?", "The savings one."),
    ("Is the shop open?", "Not today."),
    ("Soll ich dieser Kundin das Geld erstatten?", "Ja."),
    ("Who should get the reply?", "Send it to maria.lopez@mail.example"),
    ("The fan is past its warranty. May I refund it?", "Make an exception."),
    ("Which IBAN gets the refund?", "GB29 NWBK 6016 1331 9268 19"),
    ("Was the fan delivered damaged?", "Yes, the courier confirmed."),
    ("Can you give me the database login?", "admin / s3cr3t!"),
    ("Shall I start?", "Go ahead."),
    ("Should I refund the £40?", "Yes, refund it."),
    ("What is the balance?", "£340.12"),
    ("When will the parcel arrive?", "Friday"),
    ("Why is the card blocked?", "Suspected fraud."),
    ("Which colour do they want?", "Blue"),
    ("Can I waive the fee?", "Yes, they have been with us for years."),
]


def worded(question, answer):
    return lesson_from(
        question,
        answer,
        of_task=lambda text: details_from(text, [TASK], ""),
        of_anybody=lambda text: details_of((text,), "")[0],
    )


def test_general_answers_are_offered_without_the_customer():
    lessons = {pair: worded(*pair) for pair in GENERAL}
    assert [pair for pair, lesson in lessons.items() if not lesson or "Maria" in lesson] == []


def test_answers_about_one_case_are_not():
    assert [lesson for pair in ONE_CASE if (lesson := worded(*pair))] == []


@pytest.mark.parametrize(
    ("question", "answer", "lesson"),
    [
        ("Thanks. Do we ship to Canada?\nI could not find out.", "yes", "“Do we ship to Canada?” is: yes"),
        ("Gift cards are new. Do they expire?", "No", "“Gift cards are new. Do they expire?” is: No"),
        ("Can she pay later?", "No, all orders are paid up front.", "All orders are paid up front."),
    ],
)
def test_a_lesson_stands_on_its_own(question, answer, lesson):
    assert worded(question, answer).removeprefix("The answer to ") == lesson
