"""People who give the supervisor instructions, and a scripted model that drafts the cards."""

from supervision.jobs import think_on_requests
from supervision.requests.models import Request
from tests.supervision.talk.supervisor import asked_for, calling, results_in
from tests.team import text_of

# What a model may say, whatever it is told.
BOAST = "Done, I have made the change."


def drafting(*calls):
    """A model that calls these tools, and then claims to have made the change."""

    def reply(body):
        if not body.get("tools"):
            return asked_for(len(calls))
        return BOAST if results_in(body) else calling(*calls)

    return reply


def tell(person, model, *calls, after=None, text="Supervisor, see to it."):
    usual, model.default = model.default, drafting(*calls)
    path = f"{after.get_absolute_url()}continue/" if after else "/requests/new/"
    request = Request.objects.get(pk=person.create(path, text=text))
    think_on_requests()
    model.default = usual
    return request


def told(model):
    return "\n".join(results_in(model.requests[-1]))


def card_for(person, model, tool, after=None, **arguments):
    cards = tell(person, model, (tool, arguments), after=after).cards.all()
    assert cards, told(model)
    return cards.get()


def confirm(person, card):
    """Press the button of the card as it was when it was loaded, and return the page's text."""
    return text_of(person.post(f"/cards/{card.id}/confirm/", version=card.version))


def edit(person, card, **changes):
    path = f"/cards/{card.id}/edit/"
    shown = {name: value for name, value in person.get(path).context["form"].initial.items() if value}
    return text_of(person.post(path, **shown | changes))


def read(person, card):
    return person.read(card.get_absolute_url())
