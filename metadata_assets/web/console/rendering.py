"""Turns a page's document into HTML or JSON, and a form's outcome into a redirect."""

import json
from collections.abc import Mapping
from typing import Any
from urllib.parse import quote, unquote

from fastapi import Request, Response
from fastapi.encoders import jsonable_encoder
from fastapi.responses import HTMLResponse, RedirectResponse
from jinja2 import Environment, PackageLoader, StrictUndefined

from metadata_assets import __version__
from metadata_assets.access.policy import Permission, decide_for_any_subject
from metadata_assets.web.bodies import json_reply
from metadata_assets.web.console.filters import FILTERS, url
from metadata_assets.web.console.sections import SECTIONS, section_of
from metadata_assets.web.console.visits import Visit

_NOTICE_COOKIE = "assay_notice"

templates = Environment(
    loader=PackageLoader(__package__),
    autoescape=True,
    undefined=StrictUndefined,
    trim_blocks=True,
    lstrip_blocks=True,
)
templates.filters |= FILTERS
templates.globals |= {"url": url, "version": __version__}


def wants_json(request: Request) -> bool:
    accepted = request.headers.get("accept", "")
    return request.query_params.get("format") == "json" or accepted.startswith("application/json")


def render(request: Request, template: str, document: Mapping[str, Any], status: int = 200) -> Response:
    """The template sees the document as its twin has it, so a page shows nothing that the twin lacks."""
    if wants_json(request):
        reply = json_reply(document)
    else:
        context = {**json.loads(json.dumps(document, default=jsonable_encoder)), **_frame(request)}
        reply = HTMLResponse(templates.get_template(template).render(context))
        if _NOTICE_COOKIE in request.cookies:
            reply.delete_cookie(_NOTICE_COOKIE)
    reply.status_code = status
    return reply


def done(visit: Visit, notice: str, path: str) -> Response:
    """Goes back to the form's `next`, or else to `path`, and says the notice there."""
    location = local_path(visit.text("next")) or path
    if wants_json(visit.request):
        return json_reply({"notice": notice, "location": location})
    reply = RedirectResponse(location, 303)
    reply.set_cookie(_NOTICE_COOKIE, quote(notice[:300]), max_age=30, httponly=True, samesite="strict")
    return reply


def local_path(text: str) -> str | None:
    """Browsers take a backslash for a slash, and drop control characters."""
    is_local = text.startswith("/") and not text.startswith("//") and "\\" not in text and text.isprintable()
    return text if is_local else None


def _frame(request: Request) -> dict[str, Any]:
    visit: Visit | None = getattr(request.state, "visit", None)
    query = {name: request.query_params.getlist(name) for name in request.query_params}

    def may(word: str) -> bool:
        """In some domain. The action itself asks about its subject."""
        permission = Permission[word.upper().replace("-", "_")]
        return bool(visit and decide_for_any_subject(visit.guard.caller, permission).is_allowed)

    return {
        "visitor": visit.guard.caller if visit else None,
        "csrf": visit.csrf if visit else "",
        "has_workspace": bool(visit and visit.guard.workspace),
        "may": may,
        "sections": [section for section in SECTIONS if may(section.permission.word)],
        "section": section_of(request.url.path),
        "current_path": request.url.path,
        "here": lambda **changed: url(quote(request.url.path), **(query | changed)),
        "notice": unquote(request.cookies.get(_NOTICE_COOKIE, "")),
    }
