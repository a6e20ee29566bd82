"""One way to talk to every target: its pace, its patience, and which failures end the run."""

import json
import os
import time
from collections.abc import Callable, Iterator, Mapping
from contextlib import suppress
from datetime import UTC, datetime
from email.utils import parsedate_to_datetime
from typing import Any
from urllib.parse import quote

import httpx

from metadata_assets import __version__
from metadata_assets.config.publish import TargetSettings
from metadata_assets.errors import InputError
from metadata_assets.publish.target import RefusedError, TargetDownError

ATTEMPTS = 4
LONGEST_WAIT_SECONDS = 120
_ATTEMPTS_WHEN_LIMITED = 8
_FIRST_WAIT_SECONDS = 0.5
# More than one item's attempts, so that a table too wide for the server does not starve the rest.
_HUNG_WRITES = 4
_MESSAGE_LENGTH = 300
_UNSENT = (httpx.ConnectError, httpx.ConnectTimeout, httpx.PoolTimeout)


def segment(name: str) -> str:
    """A name as one part of a URL's path."""
    return quote(name, safe="") if name.strip(".") else "%2E" * len(name)


class Http:
    def __init__(self, settings: TargetSettings, sleep: Callable[[float], None] = time.sleep) -> None:
        self.headers = {"User-Agent": f"assay/{__version__}", "Accept": "application/json"}
        self.authorize: Callable[[], Mapping[str, str]] = dict
        """Asked before every request, for headers that expire."""
        self._settings, self._sleep = settings, sleep
        self._secrets: list[str] = []
        self._client: httpx.Client | None = None
        self._next_at = 0.0
        self._hung_writes = 0

    def secret(self, variable: str) -> str:
        """The value of an environment variable, which from now on is kept out of every message."""
        if not (value := os.environ.get(variable, "").strip()):
            raise InputError(f"{variable} is not set. Put the target's secret in that environment variable.")
        if not value.isprintable():
            raise InputError(f"{variable} holds a line break or a control character. Set it again.")
        return self.hide(value)

    def hide(self, secret: str) -> str:
        self._secrets.append(secret)
        return secret

    def use_token(self) -> None:
        """Sends the bearer token that `token_env` names, if it names one."""
        if variable := self._settings.token_env:
            if not (token := self.secret(variable)).isascii():
                raise InputError(f"{variable} holds characters that no token has. Set it again.")
            self.headers["Authorization"] = f"Bearer {token}"

    def scrubbed(self, text: str) -> str:
        """One short line, without secrets."""
        for secret in filter(None, self._secrets):
            for spelling in (secret, json.dumps(secret)[1:-1], quote(secret, safe="")):
                text = text.replace(spelling, "***")
        line = " ".join("".join(c if c.isprintable() else " " for c in text).split())
        return line if len(line) <= _MESSAGE_LENGTH else f"{line[:_MESSAGE_LENGTH]}…"

    def get(self, path: str, **params: Any) -> Any:
        """`None` if it is not there."""
        return self.request("GET", path, params=params, missing_ok=True)

    def pages(self, path: str, cursor: str, following: Callable[[Any], Any], **params: Any) -> Iterator[Any]:
        """Each page. `following` finds in one the next value of the parameter `cursor`, or nothing."""
        seen = set()
        page = self.request("GET", path, params=params)
        yield page
        while value := following(page):
            if value in seen:
                raise RefusedError(f"GET {path}: its pages go round in a circle.")
            seen.add(value)
            page = self.request("GET", path, params=params | {cursor: value})
            yield page

    def request(
        self,
        method: str,
        path: str,
        body: Any = None,
        *,
        params: Mapping[str, Any] | None = None,
        headers: Mapping[str, str] | None = None,
        missing_ok: bool = False,
        is_repeatable: bool = True,
    ) -> Any:
        """The answer's JSON, or `{}` for an empty one.

        A request that must not arrive twice is not repeated once it may have arrived. Its item is.
        """
        try:
            response = self.respond(method, path, body, params, headers, is_repeatable=is_repeatable)
        except RefusedError as error:
            if error.status == 404 and missing_ok:
                return None
            raise
        return self.json(f"{method} {path}", response)

    def respond(
        self,
        method: str,
        path: str,
        body: Any,
        params: Mapping[str, Any] | None,
        headers: Mapping[str, str] | None,
        *,
        is_repeatable: bool,
    ) -> httpx.Response:
        """The successful answer itself, for an SDK that looks at its status."""
        what, attempt = f"{method} {path}", 0
        while True:
            attempt += 1
            wait = _FIRST_WAIT_SECONDS * 2 ** (attempt - 1)
            try:
                response = self._send(method, path, body, params, headers or {})
            except httpx.InvalidURL:
                raise RefusedError("Its name does not fit in a URL.") from None
            except httpx.RequestError as error:
                reason = self.scrubbed(str(error)) or type(error).__name__
                hangs = isinstance(error, httpx.TimeoutException)
                may_have_arrived = not is_repeatable and not isinstance(error, _UNSENT)
                self._hung_writes += hangs and may_have_arrived
                # A server that hangs has cost its timeout, and would cost it again, though it answers reads.
                if attempt >= (2 if hangs else ATTEMPTS) or self._hung_writes >= _HUNG_WRITES:
                    raise TargetDownError(f"{self._settings.url} does not answer: {reason}") from None
                if may_have_arrived:
                    raise RefusedError(f"{what} got no answer: {reason}", may_pass=True) from None
                self._sleep(wait)
                continue
            status = response.status_code
            if method != "GET":
                self._hung_writes = 0
            if response.is_success:
                return response
            said = f"{what} answered {status}: {self.scrubbed(_message(response))}".removesuffix(": ")
            if status == 401 or status < 400:
                cure = "Check its credentials." if status == 401 else "Set `url` to where it has moved."
                raise TargetDownError(f"{said.removesuffix('.')}. {cure}")
            if status < 500 and status not in (408, 429):
                raise RefusedError(said, status)
            if not is_repeatable and status not in (429, 503):
                raise RefusedError(said, status, may_pass=True)
            # Servers answer 500 to an item that they cannot digest, so that alone is no outage.
            if status == 500 and attempt >= 2:
                raise RefusedError(said, status)
            wait = max(wait, _retry_after(response))
            if wait > LONGEST_WAIT_SECONDS:
                raise TargetDownError(f"{what} answered {status}, and asks for a pause of {wait:.0f} s.")
            if attempt >= (_ATTEMPTS_WHEN_LIMITED if status == 429 else ATTEMPTS):
                raise TargetDownError(said)
            self._sleep(wait)

    def close(self) -> None:
        if self._client:
            self._client.close()

    def _send(
        self, method: str, path: str, body: Any, params: Mapping[str, Any] | None, headers: Mapping[str, str]
    ) -> httpx.Response:
        if rate := self._settings.requests_per_second:
            if (early := self._next_at - time.monotonic()) > 0:
                self._sleep(early)
            self._next_at = max(self._next_at, time.monotonic()) + 1 / rate
        self._client = self._client or httpx.Client(timeout=self._settings.timeout_seconds)
        with self._client.stream(
            method,
            f"{self._settings.url}/{path.lstrip('/')}",
            json=body,
            params=params or None,
            headers={**self.headers, **self.authorize(), **headers},
        ) as response:
            chunks, deadline = [], time.monotonic() + self._settings.timeout_seconds
            # The client's timeout starts again with every byte, so a trickle would never end.
            for chunk in response.iter_raw():
                if time.monotonic() > deadline:
                    raise httpx.ReadTimeout("timed out")
                chunks.append(chunk)
        return httpx.Response(response.status_code, headers=response.headers, content=b"".join(chunks))

    def json(self, what: str, response: httpx.Response) -> Any:
        try:
            found = response.json() if response.content.strip() else None
            return {} if found is None else found
        except ValueError:
            if "html" not in response.headers.get("content-type", "") and not what.startswith("GET"):
                return {}
            raise TargetDownError(
                f"{what} was not answered in JSON. Check that `url` names the API, and not a sign-in page."
            ) from None


def _message(response: httpx.Response) -> str:
    with suppress(ValueError, AttributeError):
        said = response.json()
        return str(said.get("message") or said.get("errorMessage") or said.get("detail") or response.text)
    return response.reason_phrase if response.text.lstrip().startswith("<") else response.text


def _retry_after(response: httpx.Response) -> float:
    """Seconds, or a date."""
    text = response.headers.get("retry-after", "")
    with suppress(ValueError):
        return max(0.0, float(text))
    with suppress(ValueError, TypeError):
        moment: datetime = parsedate_to_datetime(text)
        return (moment - datetime.now(UTC)).total_seconds()
    return 0
