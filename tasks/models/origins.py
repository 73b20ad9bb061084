"""Where a piece of work came from, in the sender's own terms. No worker is shown any of it."""

import json
from dataclasses import dataclass, field
from typing import Any

from django.db import models

from foundation import limits
from foundation.errors import Refused, checked_text
from foundation.links import checked_link
from foundation.llm.json_text import parse_json
from foundation.text import has_escaped_nul


@dataclass(frozen=True)
class Origin:
    reference: str = ""
    source_url: str = ""
    metadata: dict[str, Any] = field(default_factory=dict)

    def checked_fields(self) -> dict[str, Any]:
        reference = checked_text(self.reference, "reference", limits.REFERENCE, required=False)
        link = checked_link(self.source_url, "source_url") if self.source_url.strip() else ""
        return {"reference": reference, "source_url": link, "metadata": _checked_metadata(self.metadata)}


class Sourced(models.Model):
    reference = models.CharField(max_length=limits.REFERENCE, blank=True)
    source_url = models.TextField(blank=True)
    metadata = models.JSONField(default=dict)

    class Meta:
        abstract = True

    @property
    def origin(self) -> Origin:
        return Origin(self.reference, self.source_url, self.metadata)

    @property
    def metadata_lines(self) -> list[tuple[str, str]]:
        return [
            (name, value if isinstance(value, str) else json.dumps(value, ensure_ascii=False))
            for name, value in sorted(self.metadata.items())
        ]


def _checked_metadata(metadata: dict[str, Any]) -> Any:
    try:
        text = json.dumps(metadata, ensure_ascii=False, allow_nan=False)
        if len(text) > limits.METADATA:
            raise ValueError(f"it has {len(text):,} characters as JSON, and the limit is {limits.METADATA:,}")
        if has_escaped_nul(text):
            raise ValueError("it holds a NUL character")
        return parse_json(text)
    except RecursionError:
        raise Refused("The metadata is nested too deeply.", field="metadata") from None
    except ValueError as error:
        raise Refused(f"The metadata cannot be kept: {error}.", field="metadata") from None
