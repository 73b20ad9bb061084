"""A chat model that runs on this machine: choosing one, fetching it and serving it."""

from foundation.llm.local.errors import LocalModelError

__all__ = ["LocalModelError"]
