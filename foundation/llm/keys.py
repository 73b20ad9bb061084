"""A model's stored API key."""

from foundation.encryption import Unreadable, decrypt
from foundation.llm.types import Failure, ModelError


def decrypt_key(encrypted: str) -> str:
    try:
        return decrypt(encrypted, "API key")
    except Unreadable as error:
        raise ModelError(Failure.SETUP, str(error)) from None
