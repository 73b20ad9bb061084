"""Python's collector stops every thread while it looks, so it is given less to look at."""

import gc


def collect_seldom() -> None:
    """At Python's default, a quarter of a start goes to looking for garbage among what was just imported."""
    gc.set_threshold(10_000)


def keep_what_is_loaded() -> None:
    """Otherwise a full collection holds up a page for a tenth of a second."""
    gc.freeze()
