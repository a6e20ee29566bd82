"""Messages from files, and from the rejected ones that were kept."""

import gc
import gzip
import io
import sys
from collections.abc import Iterator, Sequence
from contextlib import contextmanager
from datetime import UTC, datetime
from itertools import islice
from pathlib import Path

from metadata_assets.errors import InputError
from metadata_assets.ingest.intake import Intake, Outcome
from metadata_assets.ingest.messages import Message
from metadata_assets.ingest.rejections import Kept, remove
from metadata_assets.ingest.splitting import NotJsonError, Piece, split, split_bytes
from metadata_assets.lineage.collector import patient_collector, paused_collector
from metadata_assets.store.database import Store

STANDARD_INPUT = Path("-")
# So much text is held at once, to be put in order of time.
_CHUNK_CHARACTERS = 32_000_000
_CHUNK_MESSAGES = 20_000


def ingest_files(intake: Intake, paths: Sequence[Path]) -> Iterator[Outcome]:
    for path in paths:
        # A mistyped name should stop it before anything is recorded. A pipe can be read only once.
        if path != STANDARD_INPUT and not path.is_fifo() and not path.is_char_device():
            list(islice(_pieces(path), 1))
    pieces = ((piece, f"{path}:{piece.line}") for path in paths for piece in _pieces(path))
    while outcomes := _record_chunk(intake, pieces):
        yield from outcomes


def _record_chunk(intake: Intake, pieces: Iterator[tuple[Piece, str]]) -> list[Outcome]:
    chunk: list[Message] = []
    size = 0
    # A chunk is millions of objects without a cycle. Searching them for garbage would take half the time.
    with paused_collector():
        for piece, place in pieces:
            chunk.append(intake.understand(piece, place))
            size += len(piece.text)
            if size >= _CHUNK_CHARACTERS or len(chunk) >= _CHUNK_MESSAGES:
                break
        gc.freeze()
    try:
        with patient_collector():
            return intake.record(chunk)
    finally:
        chunk.clear()
        gc.collect()  # What tracing SQL left behind would otherwise be frozen with the next chunk.
        gc.unfreeze()


def replay(
    store: Store, intake: Intake, kept: Sequence[Kept], mended: Path | None, actor: str
) -> list[Outcome]:
    """Each one that goes in is no longer kept. `mended` takes the place of their bodies."""
    if mended:
        outcomes = list(ingest_files(intake, [mended]))
        done = list(kept) if outcomes and not any(outcome.reason for outcome in outcomes) else []
    else:
        pieces = [
            split_bytes(one.body.encode())[0] if one.body else Piece(1, "", None, one.reason) for one in kept
        ]
        outcomes = intake.record(
            [intake.understand(p, one.place) for p, one in zip(pieces, kept, strict=True)]
        )
        done = [one for one, outcome in zip(kept, outcomes, strict=True) if outcome.kept_id != one.id]
    with store.write() as connection:
        remove(connection, [one.id for one in done], "replayed", actor=actor, at=datetime.now(UTC))
    return outcomes


def _pieces(path: Path) -> Iterator[Piece]:
    try:
        with _opened(path) as stream:
            yield from split(stream)
    except OSError as error:
        raise InputError(f"{path}: cannot be read: {error.strerror}. Name a file of messages.") from None
    except NotJsonError:
        raise InputError(
            f"{path}: not JSON. Give OpenLineage or Debezium messages as JSON, a JSON array or JSON Lines."
        ) from None


@contextmanager
def _opened(path: Path) -> Iterator[io.BufferedIOBase]:
    is_input = path == STANDARD_INPUT
    with open(sys.stdin.fileno() if is_input else path, "rb", closefd=not is_input) as file:
        yield gzip.GzipFile(fileobj=file) if file.peek(2).startswith(b"\x1f\x8b") else file
