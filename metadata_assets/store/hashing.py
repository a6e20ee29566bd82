"""One spelling for a JSON value, so that equal knowledge has an equal hash."""

import hashlib
import json


def canonical_json(value: object) -> str:
    return json.dumps(value, sort_keys=True, separators=(",", ":"))


def hash_text(text: str) -> str:
    return hashlib.sha256(text.encode()).hexdigest()


def hash_value(value: object) -> str:
    return hash_text(canonical_json(value))
