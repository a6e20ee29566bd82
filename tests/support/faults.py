"""An invented company whose people all move each day, so that half a publication shows."""

import hashlib
import os
import signal
import subprocess
import threading
from concurrent.futures import ThreadPoolExecutor
from contextlib import contextmanager, suppress

import pytest
import sqlalchemy as sa

from metadata_assets.evidence.verification import verify_store
from metadata_assets.keeping.locks import held_locks
from metadata_assets.mastering.publication import latest_publication
from tests.support.workspaces import ASSAY

SETTINGS = """
    sources: {hr: {path: hr.csv}, crm: {path: crm.csv}}
    entities:
      person:
        tables:
          - {table: hr.hr, id: id, fields: &fields {name: name, email: email, dob: birth_date, city: city}}
          - {table: crm.crm, id: id, fields: *fields}
    """
FIRST_PEOPLE = 30
NEXT_LOG_FILE = "select pg_switch_wal(); select pg_logical_emit_message(true, 'test', 'begun')"


def _word(*seed):
    digest = hashlib.sha256(repr(seed).encode()).digest()
    return "".join("bdfgklmnprstvz"[byte % 14] + "aeiou"[byte % 5] for byte in digest[:4]).title()


def _city(day):
    return f"{_word('city', day)}ton"


class Company:
    def __init__(self, folder):
        self.folder, self.day, self.ids = folder, -1, {}
        folder.write("assay.yaml", SETTINGS)
        self.next_day()

    def next_day(self):
        """Everybody has a new city, and one more person is in both sources."""
        self.day += 1
        rows = [
            f"{n},{_word('given', n)} {_word('family', n)},{_word('mail', n).lower()}@fable.example,"
            f"{1950 + n}-{n % 12 + 1:02}-{n % 28 + 1:02},{_city(self.day)}\n"
            for n in range(FIRST_PEOPLE + self.day)
        ]
        for source in ("hr", "crm"):
            self.folder.write(f"{source}.csv", "id,name,email,dob,city\n" + "".join(rows))

    def look(self, store):
        """The day that is published. It must be whole, and no id that was ever seen may have changed."""
        if not (publication := latest_publication(store, "person")):
            return None
        golden, crosswalk = publication.read("golden"), publication.read("crosswalk")
        day = golden.height - FIRST_PEOPLE
        assert set(golden["city"]) == {_city(day)}
        assert sorted(crosswalk["mdm_id"]) == sorted(2 * golden["mdm_id"].to_list())
        ids = {(row["source"], row["source_id"]): row["mdm_id"] for row in crosswalk.to_dicts()}
        assert self.ids.items() <= ids.items()
        self.ids = ids
        return day

    @contextmanager
    def being_read(self):
        """Yields the days that a reader sees meanwhile. It may find the store down, and nothing worse."""
        store, stop, days = self.folder.store, threading.Event(), set()

        def read():
            while not stop.wait(0.1):
                with suppress(sa.exc.OperationalError):
                    days.add(self.look(store))

        with ThreadPoolExecutor(1) as pool:
            reader = pool.submit(read)
            try:
                yield days
            finally:
                stop.set()
            reader.result()

    @contextmanager
    def running(self):
        """`assay run`, whose progress is read from `stdout`."""
        with subprocess.Popen(
            [ASSAY, "run"],
            cwd=self.folder.path,
            stdout=subprocess.PIPE,
            stderr=subprocess.STDOUT,
            text=True,
            start_new_session=True,
        ) as process:
            try:
                yield process
            finally:
                kill(process)

    def converge(self):
        self.folder.assay("run")
        assert self.look(self.folder.store) == self.day
        self.require_sound()

    def require_sound(self):
        assert held_locks(self.folder.store.home) == []
        assert verify_store(self.folder.store).problems == []


def kill(process):
    """With its children, as the loss of a machine would."""
    with suppress(ProcessLookupError):
        os.killpg(process.pid, signal.SIGKILL)
    process.wait()


def use_up_the_log(database):
    """PostgreSQL stops when it cannot begin another file of its write-ahead log."""
    with pytest.raises(sa.exc.OperationalError):
        for _ in range(10):
            database.execute(NEXT_LOG_FILE)
