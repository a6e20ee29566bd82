"""Reads a file in another process, which may run out of memory without harm to this one."""

import pickle
import subprocess
import sys
import time
from collections.abc import Callable
from contextlib import suppress

import polars as pl
import psutil

SheetReader = Callable[[bytes], dict[str, pl.DataFrame]]
# For Python and its libraries, and for what a cell takes in a reader beside what it takes in CSV.
_BASE_BYTES, _TIMES = 2**28, 4
_WATCH_SECONDS = 0.01


def reads_within(read: SheetReader, content: bytes, most: int) -> bool:
    """False if it finds over `most` bytes of text, takes several times that memory, or crashes.

    The memory is watched from here: macOS enforces no limit, and allocators reserve far more than they use.
    """
    command = [sys.executable, "-P", "-c", f"from {__name__} import perform; perform()"]
    with subprocess.Popen(command, stdin=subprocess.PIPE, stderr=subprocess.DEVNULL) as process:
        assert process.stdin
        try:
            with suppress(BrokenPipeError), process.stdin as pipe:
                pickle.dump((read, content, most), pipe)
            while process.poll() is None:
                if _resident_bytes(process.pid) > _BASE_BYTES + most * _TIMES:
                    return False
                time.sleep(_WATCH_SECONDS)
            return process.returncode == 0
        finally:
            process.kill()


def _resident_bytes(pid: int) -> int:
    try:
        return int(psutil.Process(pid).memory_info().rss)
    except psutil.NoSuchProcess:
        return 0


def perform() -> None:
    read, content, most = pickle.load(sys.stdin.buffer)
    try:
        sheets = read(content)
    except MemoryError:
        raise
    except Exception:
        return  # The real read says what is wrong.
    # Cells that share a text take no room yet, but will in every copy.
    size = sum(column.str.len_bytes().cast(pl.UInt64).sum() for rows in sheets.values() for column in rows)
    sys.exit(int(size > most))
