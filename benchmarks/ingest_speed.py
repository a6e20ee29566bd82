"""Events a second into the generated estate: from a file, and over HTTP from eight senders.

Each run sends START and COMPLETE, with 25 columns of lineage. New lineage and the daily repeat are
measured apart. The server is compared with an endpoint that only stores the body, in the same database.
Every scale gets as many events, so the figures show what the size of the store costs.

Set ASSAY_DATABASE_URL to an empty database to measure PostgreSQL.
"""

import argparse
import http.client
import json
import os
import resource
import socket
import subprocess
import sys
import tempfile
import threading
import time
import uuid
from concurrent.futures import ThreadPoolExecutor
from contextlib import closing, contextmanager
from dataclasses import replace
from datetime import UTC, datetime, timedelta
from itertools import count
from pathlib import Path
from statistics import quantiles

import sqlalchemy as sa
import uvicorn
from estate import Estate
from fastapi import FastAPI, Request
from fastapi.concurrency import run_in_threadpool

from metadata_assets.store.pooled import PooledStore

ASSAY = str(Path(sys.executable).with_name("assay"))
SENDERS, DAYS_IN_A_FILE, JOBS_AT_ONCE = 8, 5, 16


class Traffic:
    def __init__(self, estate, jobs):
        self._estate, self._rounds, self._began = estate, count(), datetime.now(UTC)
        # Not the one table that reads nearly all others: its event grows with the estate.
        tables = estate.derived[:-1]
        self._like = [tables[n * len(tables) // jobs] for n in range(jobs)]

    def new_tables(self):
        """Each reads what one of the estate's tables reads."""
        mark = uuid.uuid4().hex[:6]
        return [replace(table, name=f"{table.name}_{mark}_{n}") for n, table in enumerate(self._like)]

    def runs(self, tables, *, at_once=None):
        """One of each table's job, later than any before.

        By default all start together. That is the worst case: each START is written before its run's end.
        """
        began, step = self._began + timedelta(minutes=next(self._rounds)), timedelta(seconds=30) / len(tables)
        length = step * at_once if at_once else timedelta(seconds=30)
        starts = [began + step * number * bool(at_once) for number in range(len(tables))]
        return [
            (table, [json.dumps(self._estate.event(table, t, state, at)) for state, t in times.items()])
            for table, at in zip(tables, starts, strict=True)
            for times in [{"START": at, "COMPLETE": at + length}]
        ]


def show(title, events, seconds, cpu, more=""):
    per_cpu = f"{events / cpu:6,.0f} per CPU second" if cpu else ""
    print(f"{title:<38} {events / seconds:6,.0f} events/s {per_cpu} {more}", flush=True)


def from_file(title, folder, runs):
    """With the command's start-up."""
    bodies = [body for _, run in runs for body in run]
    with tempfile.NamedTemporaryFile("w", suffix=".jsonl") as file:
        print(*bodies, sep="\n", file=file, flush=True)
        started, cpu = time.perf_counter(), _children_cpu()
        printed = subprocess.check_output([ASSAY, "ingest", file.name, "--format", "json"], cwd=folder)
        show(title, len(bodies), time.perf_counter() - started, _children_cpu() - cpu)
    assert json.loads(printed)["accepted"] == len(bodies)


def over_http(title, server, token, runs, *, is_traced=False):
    """Returns the seconds. With `is_traced`, a COMPLETE lasts until a trace has shown its lineage."""
    process, port = server
    headers, waits = {"Authorization": f"Bearer {token}"}, []

    def send(share):
        with closing(http.client.HTTPConnection("127.0.0.1", port)) as connection:
            for table, run in share:
                for body in run:
                    sent = time.perf_counter()
                    connection.request("POST", "/api/v1/lineage", body.encode(), headers)
                    assert json.load(connection.getresponse())["accepted"] == 1
                    if is_traced and body is run[-1]:
                        column = table.columns[0]
                        connection.request("GET", f"/api/v1/trace?name={table.name}.{column}", None, headers)
                        assert table.inputs[column][0][0].name in connection.getresponse().read().decode()
                    waits.append(time.perf_counter() - sent)

    started, cpu = time.perf_counter(), _cpu_of(process)
    with ThreadPoolExecutor(SENDERS) as senders:
        list(senders.map(send, [runs[first::SENDERS] for first in range(SENDERS)]))
    seconds = time.perf_counter() - started
    show(title, len(waits), seconds, _cpu_of(process) - cpu, f"p99 {quantiles(waits, n=100)[-1]:.2f} s")
    return seconds


@contextmanager
def serving(command, folder):
    with socket.create_server(("127.0.0.1", 0)) as probe:
        port = probe.getsockname()[1]
    with subprocess.Popen([*command, "--port", str(port)], cwd=folder, stdout=subprocess.DEVNULL) as process:
        try:
            while not _is_up(port):
                assert process.poll() is None
                time.sleep(0.1)
            yield process, port
        finally:
            process.terminate()


def serve_bare(port):
    """One durable insert for each request."""
    app, store, turn = FastAPI(), PooledStore(Path(".assay").resolve()), threading.Lock()
    bodies = sa.Table("bare_bodies", sa.MetaData(), sa.Column("body", sa.Text))
    bodies.create(store.engine, checkfirst=True)

    def keep(body):
        # SQLite's own wait for a busy database sleeps, which would flatter the comparison.
        with turn, store.engine.begin() as connection:
            connection.execute(bodies.insert(), {"body": body.decode()})

    @app.post("/api/v1/lineage")
    async def lineage(request: Request):
        await run_in_threadpool(keep, await request.body())
        return {"accepted": 1}

    uvicorn.run(app, port=port, log_level="warning")


def _is_up(port):
    try:
        with closing(http.client.HTTPConnection("127.0.0.1", port)) as connection:
            connection.request("GET", "/healthz")
            return bool(connection.getresponse())
    except OSError:
        return False


def _children_cpu():
    return sum(resource.getrusage(resource.RUSAGE_CHILDREN)[:2])


def _cpu_of(process):
    """Zero where there is no /proc."""
    if not (stat := Path(f"/proc/{process.pid}/stat")).exists():
        return 0
    return sum(map(int, stat.read_text().rpartition(")")[2].split()[11:13])) / os.sysconf("SC_CLK_TCK")


def main(folder, scale, jobs):
    estate = Estate(folder, scale)
    if not (folder / "assay.yaml").exists():
        estate.build()
    traffic = Traffic(estate, jobs)
    create = [ASSAY, "token", "create", f"benchmark {uuid.uuid4().hex[:6]}", "--role", "admin"]
    token = subprocess.check_output(create, cwd=folder, text=True).strip()

    tables = traffic.new_tables()
    from_file("file, new lineage", folder, traffic.runs(tables))
    from_file("file, one unchanged day", folder, traffic.runs(tables))
    days = [run for _ in range(DAYS_IN_A_FILE) for run in traffic.runs(tables)]
    from_file(f"file, {DAYS_IN_A_FILE} unchanged days", folder, days)
    days = [run for _ in range(DAYS_IN_A_FILE) for run in traffic.runs(tables, at_once=JOBS_AT_ONCE)]
    from_file(f"the same, {JOBS_AT_ONCE} jobs at a time", folder, days)

    tables = traffic.new_tables()
    with serving([ASSAY, "serve"], folder) as server:
        new = over_http("HTTP, new lineage", server, token, traffic.runs(tables))
        repeat = over_http("HTTP, an unchanged day", server, token, runs := traffic.runs(tables))
        drifted = [t if n % 100 else replace(t, columns=t.columns[:-1]) for n, t in enumerate(tables)]
        over_http("HTTP, 1 job in 100 loses a column", server, token, traffic.runs(drifted))
        traced = traffic.runs(traffic.new_tables()[::4])
        over_http("HTTP, new lineage, each then traced", server, token, traced, is_traced=True)
    with serving([sys.executable, __file__], folder) as server:
        bare = over_http("HTTP, bare endpoint", server, token, runs)
    print(f"Time as a ratio to the bare endpoint: {new / bare:.1f} when new, {repeat / bare:.1f} unchanged.")
    print(f"The machine's load was {os.getloadavg()[0]:.1f}, on {os.cpu_count()} cores.")


if __name__ == "__main__":
    parser = argparse.ArgumentParser(description=__doc__, formatter_class=argparse.RawTextHelpFormatter)
    parser.add_argument("--scale", type=float, default=1)
    parser.add_argument("--jobs", type=int, default=1780, help="How many run in a day.")
    parser.add_argument("--folder", type=Path, help="Build the estate here, or add to the one that is here.")
    parser.add_argument("--port", type=int, help="Only run the bare endpoint, on this port.")
    options = parser.parse_args()
    if options.port:
        serve_bare(options.port)
    else:
        with tempfile.TemporaryDirectory() as scratch:
            main((options.folder or Path(scratch)).resolve(), options.scale, options.jobs)
