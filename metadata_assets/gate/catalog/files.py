"""A proposed file, from a disk or from a pull request."""

import codecs
import gzip
from collections.abc import Callable
from pathlib import Path
from typing import NamedTuple, Self

from metadata_assets.errors import InputError
from metadata_assets.unzipping import unzipped

Read = Callable[[str], bytes | None]
"""Gives the content of a file by its name, if it can be had."""


class File(NamedTuple):
    name: str
    content: bytes

    @classmethod
    def read(cls, path: Path) -> Self:
        try:
            return cls(str(path), unzipped(path.read_bytes()))
        except gzip.BadGzipFile as error:
            raise InputError(f"{path}: cannot be unpacked: {error}. Compress it again.") from error
        except OSError as error:
            raise InputError(f"{path}: cannot be read: {error.strerror}. Check the path.") from error

    @property
    def text(self) -> str:
        """SQL Server's tools write UTF-16, and older editors Windows-1252."""
        is_wide = self.content.startswith((codecs.BOM_UTF16_LE, codecs.BOM_UTF16_BE))
        try:
            text = self.content.decode("utf-16" if is_wide else "utf-8-sig")
        except UnicodeDecodeError:
            text = self.content.decode("cp1252", errors="replace")
        if "\0" in text:
            raise InputError(f"{self.name}: is not text. Save it as UTF-8.")
        return text.replace("\r\n", "\n").replace("\r", "\n")
