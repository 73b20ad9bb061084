"""A chat model that runs on this machine: choosing one, fetching it and serving it."""


class LocalModelError(Exception):
    """A local model cannot be fetched or started. The message is one sentence for a person."""
