class LocalModelError(Exception):
    """A local model cannot be fetched or started. The message is one sentence for a person."""
