"""Secrets that we must use again are stored encrypted, with a key derived from the installation's secret."""

import base64

from cryptography.fernet import Fernet, InvalidToken, MultiFernet
from django.conf import settings
from django.utils.crypto import salted_hmac

from foundation.errors import Refused
from foundation.observability.logs import conceal


class Unreadable(Refused):
    """The installation's secret key is no longer the one that it was stored with."""


def encrypt(secret: str) -> str:
    return _cipher().encrypt(secret.encode()).decode() if secret else ""


def decrypt(encrypted: str, noun: str) -> str:
    try:
        secret = _cipher().decrypt(encrypted).decode() if encrypted else ""
    except InvalidToken:
        raise Unreadable(
            f"The stored {noun} cannot be read, because the installation's secret key has changed. "
            f"Enter the {noun} again."
        ) from None
    conceal(secret)
    return secret


def is_readable(encrypted: str) -> bool:
    try:
        _cipher().decrypt(encrypted)
    except InvalidToken:
        return False
    return True


def _cipher() -> MultiFernet:
    secrets = [settings.SECRET_KEY, *settings.SECRET_KEY_FALLBACKS]
    digests = [salted_hmac("api-keys", "", secret, algorithm="sha256").digest() for secret in secrets]
    return MultiFernet(Fernet(base64.urlsafe_b64encode(digest)) for digest in digests)
