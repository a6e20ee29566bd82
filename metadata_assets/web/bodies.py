"""The bodies of requests and replies. Reading stops as soon as one is too large, as sent or unzipped."""

import gzip
import io
import json
import zlib
from collections.abc import Iterator
from functools import partial
from itertools import chain, islice

from fastapi import HTTPException, Request, Response
from fastapi.encoders import jsonable_encoder
from fastapi.responses import StreamingResponse
from starlette.requests import ClientDisconnect

_ITEMS_AT_ONCE, _BYTES_AT_ONCE = 200, 1 << 20
_encoded = partial(json.dumps, default=jsonable_encoder)


async def read_body(request: Request, limit: int, setting: str | None = None) -> bytes:
    """The bytes as sent, which are what a webhook signs. `setting` is where the limit is set, if anywhere."""
    declared = request.headers.get("content-length", "")
    if declared.isdecimal() and int(declared) > limit:
        raise _too_large(limit, setting)
    body = bytearray()
    try:
        async for chunk in request.stream():
            body += chunk
            if len(body) > limit:
                raise _too_large(limit, setting)
    except ClientDisconnect:
        raise HTTPException(400, "The sender left before the body was complete.") from None
    return bytes(body)


def unzipped(body: bytes, encoding: str, limit: int, setting: str) -> bytes:
    """Goes by the bytes, because a proxy may unzip a body and leave the header, or the reverse."""
    if encoding.strip().lower() not in ("", "identity", "gzip", "x-gzip"):
        raise HTTPException(415, "Content-Encoding must be gzip, or absent.")
    if not body.startswith(b"\x1f\x8b"):
        return body
    try:
        body = gzip.GzipFile(fileobj=io.BytesIO(body)).read(limit + 1)
    except (EOFError, OSError, zlib.error):
        raise HTTPException(400, "The gzip body is cut off or damaged.") from None
    if len(body) > limit:
        raise _too_large(limit, setting)
    return body


async def refuse_nul(request: Request) -> None:
    """PostgreSQL cannot even look for one."""
    if "\0" in request.scope["path"] or b"%00" in request.scope["query_string"]:
        raise HTTPException(400, "The address holds a NUL character. Leave it out.")


def json_reply(document: object) -> Response:
    """FastAPI would first copy the whole document, value by value."""
    part, length, packed = bytearray(), 0, []
    for text in _json_pieces(document):
        if len(part) > _BYTES_AT_ONCE:
            # It is made while the store is open and sent after. Meanwhile it takes a tenth of the room.
            packed.append(zlib.compress(part, 1))
            part, length = bytearray(), length + len(part)
        part += text.encode()
    if not packed:
        return Response(bytes(part), media_type="application/json")
    parts, headers = (
        chain(map(zlib.decompress, packed), [bytes(part)]),
        {"Content-Length": str(length + len(part))},
    )
    return StreamingResponse(parts, headers=headers, media_type="application/json")


def _json_pieces(document: object) -> Iterator[str]:
    """The lists in it go a part at a time, and may be iterators, so that a large reply is held only once."""
    if not isinstance(document, dict) or not document:
        yield _encoded(document)
        return
    for index, (key, value) in enumerate(document.items()):
        is_list = isinstance(value, list | Iterator)
        opening = _encoded({key: [] if is_list else value})[1 : -2 if is_list else -1]
        yield (", " if index else "{") + opening
        if is_list:
            items, comma = iter(value), ""
            while part := list(islice(items, _ITEMS_AT_ONCE)):
                yield comma + _encoded(part)[1:-1]
                comma = ", "
            yield "]"
    yield "}"


def _too_large(limit: int, setting: str | None) -> HTTPException:
    cure = f"Send less, or raise {setting}." if setting else "Send less."
    return HTTPException(413, f"The body is larger than {limit:,} bytes. {cure}")
