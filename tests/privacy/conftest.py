from tests.integrations.conftest import receiver  # noqa: F401
