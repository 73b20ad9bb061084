"""Secrets that we hand out are stored only as hashes."""

import hashlib
import secrets


def new_secret() -> str:
    return secrets.token_urlsafe(32)


def hash_secret(secret: str) -> str:
    # A random 256-bit secret needs neither salt nor stretching.
    return hashlib.sha256(secret.encode(errors="replace")).hexdigest()
