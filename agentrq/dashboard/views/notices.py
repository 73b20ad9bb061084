from django.contrib import messages
from django.http import HttpResponse
from django.shortcuts import get_object_or_404, redirect
from django.views.decorators.http import require_POST

from agentrq.dashboard.forms.outlets import ChannelForm
from agentrq.dashboard.http import Request, back, is_unchanged, no_news, posted, show
from foundation.pages.forms import refusals_in
from integrations import outlets
from integrations.models import Channel
from integrations.notices import administration


def channels(request: Request) -> HttpResponse:
    request.actor.require_account_admin()
    new = Channel()
    form = ChannelForm(posted(request), new)
    if _save(request, new, form):
        return redirect(new)
    return show(request, "integrations/channels.html", {"form": form, "outlets": Channel.objects.all()})


def channel_page(request: Request, channel_id: str) -> HttpResponse:
    channel = _get(request, channel_id)
    sent_at = channel.sent_at and channel.sent_at.timestamp()
    cursor = f"{sent_at}.{channel.failures}.{channel.wants_test}.{channel.is_paused}"
    if is_unchanged(request, cursor):
        return no_news()
    form = ChannelForm(posted(request), channel)
    if _save(request, _get(request, channel_id), form):
        messages.success(request, "Saved.")
        return redirect(channel)
    return show(request, "integrations/channel.html", {"outlet": channel, "form": form, "cursor": cursor})


@require_POST
def act(request: Request, channel_id: str) -> HttpResponse:
    channel = _get(request, channel_id)
    if "delete" in request.POST:
        outlets.delete_outlet(channel, by=request.actor)
        return redirect("channels")
    if "test" in request.POST:
        administration.send_test(channel, by=request.actor)
    else:
        outlets.set_paused(channel, "resume" not in request.POST, by=request.actor)
    return back(request, channel)


def _get(request: Request, channel_id: str) -> Channel:
    request.actor.require_account_admin()
    return get_object_or_404(Channel, pk=channel_id)


def _save(request: Request, channel: Channel, form: ChannelForm) -> bool:
    if form.is_valid():
        with refusals_in(form):
            chosen = {name: form.cleaned_data[name] for name in ("kinds", "minutes_between", "shows_titles")}
            settings = form.settings(request.build_absolute_uri("/"))
            administration.save_channel(
                channel, settings, by=request.actor, check=form.check_version, **chosen
            )
    return form.is_valid()
