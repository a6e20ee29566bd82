"""Runs the app on uvicorn until it is asked to stop."""

import gc
import logging
import signal
from collections.abc import Callable
from contextlib import ExitStack

import uvicorn

from metadata_assets.access.sessions import Identity
from metadata_assets.catalog.remembering import RememberingStore
from metadata_assets.config.workspace import Workspace, config_path, home_path
from metadata_assets.lineage.collector import patient_collector
from metadata_assets.web.app import create_app
from metadata_assets.web.invitation import browsable_url, invitation
from metadata_assets.web.listening import listen, url_of
from metadata_assets.web.settings import LiveSettings
from metadata_assets.web.upkeep import notifying

_GRACE_SECONDS = 20
# Longer than clients keep an idle connection, so that none sends on one that is just being closed.
_KEEP_ALIVE_SECONDS = 75


def serve(host: str, port: int, link_for: Identity | None, tell: Callable[[str], None]) -> None:
    logging.basicConfig(format="%(asctime)s %(levelname)s %(message)s")
    workspace = Workspace.load_if_there()  # A file that ASSAY_CONFIG names must exist.
    if workspace and workspace.config.server.oidc:
        from metadata_assets.web.oidc import client_secret

        client_secret()
    settings = LiveSettings(config_path(), home_path())
    store = RememberingStore(home_path())
    config = uvicorn.Config(
        create_app(store, settings),
        log_config=None,
        access_log=False,
        server_header=False,
        timeout_keep_alive=_KEEP_ALIVE_SECONDS,
        timeout_graceful_shutdown=_GRACE_SECONDS,
    )
    server = uvicorn.Server(config)
    # Each full collection would pass over every library and the whole remembered graph.
    gc.freeze()
    # Once it has stopped, uvicorn raises the signal again, for the handler that it found.
    for number in (signal.SIGINT, signal.SIGTERM):
        signal.signal(number, server.handle_exit)
    with listen(host, port, "--port") as listener, ExitStack() as links:
        port = listener.getsockname()[1]
        tell(f"Assay's API is at {url_of(host, port)}. Ctrl-C stops it.")
        if link_for:
            tell(links.enter_context(invitation(store, workspace, host, port, link_for)))
        with notifying(store, settings, browsable_url(host, port)), patient_collector():
            server.run([listener])
    store.engine.dispose()
