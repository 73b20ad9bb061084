"""Hands a new secret to the page that a form leads to, so that reloading that page makes no other."""

from django.contrib import messages
from django.http import HttpResponse
from django.shortcuts import redirect

from agentrq.dashboard.http import Request
from foundation.encryption import decrypt, encrypt


def redirect_with_secret(request: Request, path: str, secret: str) -> HttpResponse:
    request.session[f"secret:{path}"] = encrypt(secret)
    return redirect(f"{path}?new")


def take_secret(request: Request) -> str:
    """The secret that was left for this page, once. Otherwise it is empty."""
    if "new" not in request.GET or request.method != "GET" or request.htmx:
        return ""
    secret = decrypt(request.session.pop(f"secret:{request.path}", ""), "secret")
    if not secret:
        messages.info(request, "A new secret or link is shown only once. Reloading has not changed it.")
    return secret
