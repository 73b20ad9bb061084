"""The ids that users see: 11 random characters of 0-9A-Za-z."""

import secrets
import string
from typing import TYPE_CHECKING, Any

from django.db import models

ID_LENGTH = 11
ID_PATTERN = f"[0-9A-Za-z]{{{ID_LENGTH}}}"
_ALPHABET = string.digits + string.ascii_letters

if TYPE_CHECKING:
    _CharField = models.CharField[str, str]
else:
    _CharField = models.CharField


def new_id() -> str:
    base = len(_ALPHABET)
    number = secrets.randbelow(base**ID_LENGTH)
    return "".join([_ALPHABET[number // base**place % base] for place in range(ID_LENGTH)])


class IdField(_CharField):
    def __init__(self, *args: Any, **kwargs: Any) -> None:
        super().__init__(*args, **{**kwargs, "max_length": ID_LENGTH})

    def db_type(self, connection: object) -> str:
        # Spelled "varchar", every key would get a second index for LIKE on PostgreSQL.
        return f"character varying({ID_LENGTH})"


class Identified(models.Model):
    id = IdField(primary_key=True, default=new_id, editable=False)

    class Meta:
        abstract = True
