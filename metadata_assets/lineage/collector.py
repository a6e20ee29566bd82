"""Keeping Python's garbage collector from rescanning a large manifest, and its results, again and again."""

import gc
from collections.abc import Iterator
from contextlib import contextmanager

_OBJECTS_PER_COLLECTION = 20_000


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


@contextmanager
def patient_collector() -> Iterator[None]:
    """For work that makes millions of objects, and too many cycles to go without it."""
    before = gc.get_threshold()
    gc.set_threshold(_OBJECTS_PER_COLLECTION)
    try:
        yield
    finally:
        gc.set_threshold(*before)
