"""People who give the supervisor instructions, and a scripted model that drafts the cards."""

from django.db import transaction

from foundation.errors import Refused
from supervision.requests.services import NewRequest, open_request
from supervision.talk.tools import Asker, all_tools
from tasks.models import Task
from tests.team import text_of
from workspaces.members.services import actor_for


def tell(person, model, *calls, after=None):
    actor = actor_for(person.user)
    with transaction.atomic():
        request = open_request(NewRequest("Do as I say."), by=actor)
        request.state = "replied"
        setattr(request, "follows_task" if isinstance(after, Task) else "follows_request", after)
        request.save()
    model.told = ""
    for name, arguments in calls:
        try:
            all_tools()[name].call(Asker(actor, request), arguments).save()
        except Refused as error:
            model.told += str(error)
    return request


def told(model):
    return model.told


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
