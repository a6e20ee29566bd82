"""Reads gzip with a bound, since a file of a few megabytes can hold gigabytes."""

import gzip
import io
import zlib
from typing import Any, BinaryIO

# Tables and manifests shrink 5 to 50 times. Only repetition does much better, up to 1,000 times.
_ALWAYS_BYTES, MOST_TIMES = 2**28, 200
CHUNK_BYTES = 2**20


def most_bytes(size: int) -> int:
    """What a file of this size may expand to."""
    return max(_ALWAYS_BYTES, size * MOST_TIMES)


class TooDenseError(OSError):
    def __init__(self) -> None:
        super().__init__(f"it unzips to over {MOST_TIMES} times its size. Unzip it yourself if that is meant")
        self.strerror = self.args[0]

    def __str__(self) -> str:
        return str(self.strerror)


class _Bounded(io.RawIOBase):
    def __init__(self, zipped: BinaryIO, size: int) -> None:
        self._stream, self._left = gzip.GzipFile(fileobj=zipped), most_bytes(size)

    def readable(self) -> bool:
        return True

    def readinto(self, buffer: Any) -> int:
        try:
            count = self._stream.readinto(buffer)
        except (EOFError, zlib.error) as error:
            raise gzip.BadGzipFile(str(error)) from None
        self._left -= count
        if self._left < 0:
            raise TooDenseError
        return count


def unzipping(zipped: BinaryIO, size: int) -> BinaryIO:
    """Reading it raises `BadGzipFile` or `TooDenseError`, and both are an `OSError`."""
    return io.BufferedReader(_Bounded(zipped, size), CHUNK_BYTES)


def unzipped(content: bytes) -> bytes:
    """As it is, unless it is gzip."""
    if not content.startswith(b"\x1f\x8b"):
        return content
    stream = unzipping(io.BytesIO(content), len(content))
    return b"".join(iter(lambda: stream.read(CHUNK_BYTES), b""))
