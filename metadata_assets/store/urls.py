"""Database URLs, and keeping their secrets out of messages."""

import sqlalchemy as sa

from metadata_assets.errors import InputError

_SECRET_WORDS = ("password", "pwd", "secret", "token", "key")


def parse_url(text: str, place: str) -> sa.URL:
    try:
        url = sa.make_url(text)
    except (sa.exc.ArgumentError, ValueError):
        url = None
    # An @ left in the host is part of a password, which the driver's error would then print.
    if url is None or "@" in (url.host or ""):
        raise InputError(
            f"{place}: not a database URL. Write it as postgresql://user:password@host:5432/database, "
            "with %40 for an @ in the password."
        )
    # SQLAlchemy's default driver is psycopg 3, but psycopg2 is the one that comes with Assay.
    if url.drivername in ("postgres", "postgresql"):
        return url.set(drivername="postgresql+psycopg2")
    return url


def without_secrets(message: str, url: sa.URL | None) -> str:
    """The message on one line, without the URL's password or tokens."""
    if url is not None:
        secrets = [url.password or ""]
        for key, values in url.normalized_query.items():
            if any(word in key.lower() for word in _SECRET_WORDS):
                secrets += values
        for secret in filter(None, secrets):
            message = message.replace(secret, "***")
    return " ".join(message.split())
