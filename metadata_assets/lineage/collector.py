"""Keeping Python's garbage collector from rescanning a large manifest, and its results, again and again."""

import gc
from collections.abc import Iterator
from contextlib import contextmanager


@contextmanager
def paused_collector() -> Iterator[None]:
    """Syntax trees are cyclic, so whoever parses in here calls `gc.collect(0)` to free them."""
    was_enabled = gc.isenabled()
    gc.disable()
    try:
        yield
    finally:
        if was_enabled:
            gc.enable()
