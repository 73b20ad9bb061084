"""API keys are stored encrypted with a key derived from the installation's secret."""

import base64

from cryptography.fernet import Fernet, InvalidToken, MultiFernet
from django.conf import settings
from django.utils.crypto import salted_hmac

from foundation.llm.types import Failure, ModelError


def encrypt_key(api_key: str) -> str:
    return _cipher().encrypt(api_key.encode()).decode() if api_key else ""


def decrypt_key(encrypted: str) -> str:
    try:
        return _cipher().decrypt(encrypted).decode() if encrypted else ""
    except InvalidToken:
        raise ModelError(
            Failure.SETUP,
            "The stored API key cannot be read, because the installation's secret key has changed. "
            "Enter the API key again.",
        ) from None


def _cipher() -> MultiFernet:
    secrets = [settings.SECRET_KEY, *settings.SECRET_KEY_FALLBACKS]
    digests = [salted_hmac("api-keys", "", secret, algorithm="sha256").digest() for secret in secrets]
    return MultiFernet(Fernet(base64.urlsafe_b64encode(digest)) for digest in digests)
