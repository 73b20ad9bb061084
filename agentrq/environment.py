"""Reads the environment variables and the data folder, and names what is wrong with them."""

import os
import secrets
import tempfile
from pathlib import Path
from typing import Any
from urllib.parse import urlsplit
from zoneinfo import ZoneInfo

import environ
from django.core.exceptions import ImproperlyConfigured
from platformdirs import user_data_path
from tzlocal import get_localzone_name

SQLITE_FILE = "agentrq.sqlite3"
# So that `agentrq doctor` can tell a misspelt variable.
names_read: set[str] = set()


def text(name: str, default: str = "") -> str:
    names_read.add(name)
    return os.environ.get(name, "").strip() or default


def flag(name: str) -> bool:
    return text(name).lower() in ("1", "true", "yes", "on")


def words(name: str) -> list[str]:
    return text(name).replace(",", " ").split()


def number(name: str, default: int, *, least: int = 1) -> int:
    value = text(name, str(default))
    if not value.isdecimal() or int(value) < least:
        raise ImproperlyConfigured(f"{name} must be a whole number of at least {least}, not {value!r}.")
    return int(value)


def choice(name: str, *options: str, default: str = "") -> str:
    value = text(name, default).lower()
    if value and value not in options:
        raise ImproperlyConfigured(f"{name} must be {' or '.join(options)}, not {value!r}.")
    return value


def url(name: str, *schemes: str) -> str:
    value = text(name).rstrip("/")
    try:
        parts = urlsplit(value)
        parts.port  # noqa: B018 (raises for a port that is not a number)
    except ValueError:
        raise ImproperlyConfigured(f"{name} is not a valid URL.") from None
    if value and parts.scheme not in schemes:
        raise ImproperlyConfigured(f"{name} must start with {' or '.join(f'{s}://' for s in schemes)}")
    return value


def time_zone(name: str) -> str:
    """Return the zone that the variable names, or else the machine's."""
    if not (value := text(name)):
        try:
            value = get_localzone_name() or "UTC"
        except (LookupError, ValueError):
            value = "UTC"
        # Django is about to set TZ to UTC, which a child process would take for the machine's zone.
        os.environ[name] = value
    try:
        return ZoneInfo(value).key
    except (LookupError, ValueError, OSError):
        raise ImproperlyConfigured(f"{name} must be a zone such as Europe/Paris, not {value!r}.") from None


def wants_tracing() -> bool:
    if flag("OTEL_SDK_DISABLED") or text("OTEL_TRACES_EXPORTER").lower() == "none":
        return False
    prefixes = "OTEL_EXPORTER_OTLP_TRACES", "OTEL_EXPORTER_OTLP"
    endpoints = [url(f"{prefix}_ENDPOINT", "http", "https") for prefix in prefixes]
    if not (choice("OTEL_TRACES_EXPORTER", "otlp", "none") or any(endpoints)):
        return False
    # The first that is set counts, and this one is all that the exporter speaks.
    any(choice(f"{prefix}_PROTOCOL", "http/protobuf") for prefix in prefixes)
    return True


def data_folder_path() -> Path:
    folder = Path(text("AGENTRQ_DATA_DIR") or user_data_path("agentrq", appauthor=False))
    return folder.expanduser().absolute()


def data_folder() -> Path:
    folder = data_folder_path()
    try:
        folder.mkdir(mode=0o700, parents=True, exist_ok=True)
        tempfile.TemporaryFile(dir=folder).close()
    except OSError as error:
        cause = "it is a file" if isinstance(error, FileExistsError) else error.strerror
        raise ImproperlyConfigured(
            f"Cannot write to the data folder {folder} ({cause}). Set AGENTRQ_DATA_DIR to another."
        ) from None
    return folder


def stored_secret(folder: Path) -> str:
    path = folder / "secret.key"
    try:
        if not path.exists():
            _create_secret(path)
        secret = path.read_text().strip()
    except OSError as error:
        raise ImproperlyConfigured(f"Cannot use {path} ({error.strerror}).") from None
    if not secret:
        raise ImproperlyConfigured(f"{path} is empty. Restore it, or delete it to make a new one.")
    return secret


def replaced_secrets(folder: Path) -> list[str]:
    """Return the secret keys that a restore has put aside."""
    return [path.read_text().strip() for path in sorted(folder.glob("secret-until-*.key"))]


def _create_secret(path: Path) -> None:
    # Linked into place when complete, so that processes starting together agree on one secret.
    with tempfile.NamedTemporaryFile("w", dir=path.parent) as draft:
        draft.write(secrets.token_urlsafe(50))
        draft.flush()
        os.fsync(draft.fileno())
        try:
            os.link(draft.name, path)
        except FileExistsError:
            return


def database(folder: Path) -> dict[str, Any]:
    address = url("DATABASE_URL", "postgres", "postgresql", "sqlite")
    config: dict[str, Any] = (
        environ.Env.db_url_config(address)
        if address
        else {"ENGINE": "django.db.backends.sqlite3", "NAME": str(folder / SQLITE_FILE)}
    )
    connections = number("AGENTRQ_DATABASE_CONNECTIONS", 10)
    if config["ENGINE"].endswith("sqlite3"):
        # Without IMMEDIATE, a transaction that reads and then writes fails instead of waiting its turn.
        options = {"transaction_mode": "IMMEDIATE", "timeout": 20, "init_command": "PRAGMA journal_mode=WAL"}
    else:
        pool = {"min_size": 1, "max_size": connections, "timeout": 20}
        options = {"pool": pool, "connect_timeout": 5}
        config["ENGINE"] = "foundation.database.postgresql"
    return config | {"OPTIONS": options | config.get("OPTIONS", {})}
