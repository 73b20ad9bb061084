INTEGRATION_THREADS = 0


def sweep() -> None:
    pass
