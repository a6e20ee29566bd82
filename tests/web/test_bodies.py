import asyncio
import json

import pytest

from metadata_assets.web.bodies import json_reply


@pytest.mark.parametrize(
    "document",
    [{}, [], None, {"a": []}, {1: "é", "b": [[]], "c": {"d": [1]}}, {"many": list(range(401)), "last": "]"}],
)
def test_a_reply_that_is_encoded_in_parts_has_the_bytes_of_the_whole(document):
    assert json_reply(document).body.decode() == json.dumps(document)


def test_a_list_may_be_an_iterator():
    assert json.loads(json_reply({"numbers": iter(range(300))}).body) == {"numbers": list(range(300))}


def test_a_large_reply_arrives_whole_and_says_its_length():
    async def received(reply):
        return b"".join([part async for part in reply.body_iterator])

    document = {"nodes": [f"é{number}" for number in range(300_000)], "last": 1}
    reply = json_reply(document)
    body = asyncio.run(received(reply))
    assert (body, reply.headers["content-length"]) == (json.dumps(document).encode(), str(len(body)))
