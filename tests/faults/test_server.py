"""Whatever happens to the server, what it acknowledged is kept, and sending the rest again converges."""

import json
import threading
import time
from concurrent.futures import ThreadPoolExecutor
from contextlib import ExitStack, contextmanager

import httpx
import pytest

from metadata_assets.store.database import Store
from tests.support.api import bearer, serving, token
from tests.support.events import edges, run, send, table
from tests.support.faults import NEXT_LOG_FILE, use_up_the_log

pytestmark = pytest.mark.slow
SENDERS, MESSAGES, ROUNDS = 4, 120, 3


def event(number):
    source, target = f"t{number // 2}", f"t{number + 1}"
    return run(f"load_{number}", number, [source], [table(target, "id:int", lineage={"id": f"{source}.id"})])


def message(number):
    """One in six is a steward's decision."""
    if number % 6:
        return "lineage", event(number)
    return "decisions/override", {"record": f"hr:{number % 29}", "field": "name", "value": f"Name {number}"}


class Senders:
    def __init__(self, company):
        self.company, self.acknowledged, self.sent = company, {}, 0
        company.folder.assay("resolve", "hr.csv", "crm.csv", "--entity", "person", "--out", "out")
        headers = bearer(token(company.folder.store))
        self._options = {"headers": headers, "trust_env": False, "timeout": 60, "verify": False}

    def post(self, url, number):
        route, body = message(number)
        return httpx.post(f"{url}/api/v1/{route}", json=body, **self._options)

    def send_through(self, url, fault, random, allowed=(0, 200, 503)):
        """`fault` strikes some time after a random message. Returns how many were not acknowledged."""
        numbers, is_due = range(self.sent, self.sent + MESSAGES), threading.Event()
        # Not among the first, so that some message has had its reply by then.
        self.sent, trigger = numbers.stop, random.choice(numbers[SENDERS : MESSAGES // 3])

        def deliver(number):
            if number == trigger:
                is_due.set()
            try:
                reply = self.post(url, number)
            except httpx.TransportError:
                return 0
            if reply.status_code == 200:
                self.acknowledged[number] = reply.json()
            return reply.status_code

        with ThreadPoolExecutor(SENDERS) as pool:
            replies = pool.map(deliver, numbers)
            is_due.wait()
            time.sleep(random.uniform(0, 0.02))
            fault()
            statuses = list(replies)
        assert set(statuses) <= set(allowed)
        return len(statuses) - statuses.count(200)

    @contextmanager
    def refused(self, url, full_disk, random):
        """Fills the disk amid the messages, and sends more while the store's own files have room."""
        with ExitStack() as filled:
            missed = self.send_through(url, lambda: filled.enter_context(full_disk), random, {200, 503})
            while not missed:
                assert self.sent < 20 * MESSAGES, "Nothing was refused."
                missed = self.send_through(url, lambda: None, random, {200, 503})
            yield

    def require_nothing_lost(self, url, monkeypatch):
        assert self.acknowledged
        kept = httpx.get(f"{url}/api/v1/decisions", **self._options).text
        for number in range(self.sent):
            if number % 6:
                reply = self.post(url, number).raise_for_status().json()
                assert reply["duplicates"] or number not in self.acknowledged
            elif number in self.acknowledged:
                assert f'"Name {number}"' in kept
        found = edges(self.company.folder.store)
        with monkeypatch.context() as undisturbed:
            undisturbed.delenv("ASSAY_DATABASE_URL", raising=False)
            calm = Store(self.company.folder.path / "calm")
        send(calm, *(event(number) for number in range(self.sent) if number % 6))
        assert found == edges(calm)


def test_the_server_is_killed(store, company, random, monkeypatch):
    senders, missed = Senders(company), 0
    for _ in range(ROUNDS):
        with serving(company.folder.path) as (server, url):
            missed += senders.send_through(url, server.kill, random)
    with serving(company.folder.path) as (_, url):
        senders.require_nothing_lost(url, monkeypatch)
    company.require_sound()
    assert missed


def test_postgresql_restarts_under_the_server(restart_postgres, company, random, monkeypatch):
    senders = Senders(company)
    with serving(company.folder.path) as (_, url):
        missed = sum(senders.send_through(url, restart_postgres, random) for _ in range(ROUNDS))
        senders.require_nothing_lost(url, monkeypatch)
    company.require_sound()
    assert missed


def test_the_disk_fills_under_the_server(small_disk, random, monkeypatch):
    company, full = small_disk
    senders = Senders(company)
    with serving(company.folder.path) as (_, url):
        with senders.refused(url, full(but=random.randrange(200_000)), random):
            pass
        senders.require_nothing_lost(url, monkeypatch)
    company.require_sound()


def test_the_disk_fills_under_postgresql(small_postgres, company, random, monkeypatch):
    """First its tables cannot grow, and then its log, which stops it."""
    database, full, restart = small_postgres
    senders, folder = Senders(company), company.folder
    events = (run(f"file_{n}", n, outputs=[table(f"f{n}", "id:int")]) for n in range(100))
    folder.write("events.jsonl", "\n".join(map(json.dumps, events)))
    database.execute(NEXT_LOG_FILE)  # So that the log has room for longer than the tables.

    @contextmanager
    def full_log():
        with full(but=0):
            use_up_the_log(database)
            yield

    with ThreadPoolExecutor(1) as pool, serving(folder.path) as (server, url):
        log = pool.submit(server.stderr.read)  # So many refusals could fill the pipe.
        with senders.refused(url, full(but=random.randrange(100_000)), random):
            assert "No space left on device" in folder.assay("ingest", "events.jsonl", exits=2).stderr
        senders.require_nothing_lost(url, monkeypatch)

        with senders.refused(url, full_log(), random):
            assert "ASSAY_DATABASE_URL" in folder.assay("ingest", "events.jsonl", exits=2).stderr
        restart()
        senders.require_nothing_lost(url, monkeypatch)
    assert "No space left on device" in log.result()
    folder.assay("ingest", "events.jsonl")
    assert database.execute("select count(*) from assay_events") == [(100 + senders.sent * 5 // 6,)]
    company.require_sound()
