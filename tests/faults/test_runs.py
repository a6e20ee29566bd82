"""After any fault in a run, ids are kept, no reader saw half a publication, and the next run converges."""

import time
from concurrent.futures import ThreadPoolExecutor

import dagster as dg
import pytest

from metadata_assets.assets.instance import prepare_instance
from metadata_assets.assets.liveness import alive
from metadata_assets.definitions import build_definitions
from metadata_assets.keeping.locks import held_locks
from tests.support.faults import NEXT_LOG_FILE, kill, use_up_the_log

pytestmark = pytest.mark.slow


def wait_for(process, asset):
    said = []
    for line in process.stdout:
        said.append(line)
        if asset in line:
            return
    raise AssertionError("".join(said))


def interrupt(company, random, fault):
    """Once after some early asset, and once while publishing."""
    company.converge()
    with company.being_read() as days:
        early = random.choice(["harvest/", "lineage/", "tables/", "hub/", "match/"])
        for asset, most_seconds in ((early, 1.5), ("candidates/person", 0.6)):
            company.next_day()
            with company.running() as process:
                wait_for(process, asset)
                time.sleep(random.uniform(0, most_seconds))
                fault(process)
                said, _ = process.communicate(timeout=600)
            assert "Traceback" not in said, said
            company.require_sound()
    company.converge()
    assert days


def test_a_run_is_killed(company, random):
    interrupt(company, random, kill)


def test_postgresql_restarts_under_a_run(restart_postgres, company, random):
    interrupt(company, random, lambda _: restart_postgres())


def test_the_disk_fills_under_a_run(small_disk, random):
    company, full = small_disk
    company.converge()
    for asset in (random.choice(["harvest/", "tables/", "hub/", "match/"]), "candidates/person"):
        company.next_day()
        with company.running() as process:
            wait_for(process, asset)
            with full(but=random.randrange(60_000)):
                said, _ = process.communicate(timeout=600)
        assert process.returncode and "Traceback" not in said, said
        assert "space" in said or "full" in said, said
        assert company.look(company.folder.store) <= company.day
        company.require_sound()
    company.converge()


def test_postgresql_has_no_room_for_a_run(small_postgres, company, random):
    """First its tables cannot grow, and then its log, which stops it."""
    database, full, restart = small_postgres
    company.require_sound()
    database.execute(NEXT_LOG_FILE)  # So that the log has room for longer than the tables.
    with company.running() as process:
        wait_for(process, random.choice(["harvest/", "tables/", "match/"]))
        with full(but=0):
            said, _ = process.communicate(timeout=600)
    assert process.returncode and "No space left on device" in said and "Traceback" not in said, said
    company.require_sound()

    def stop_for_want_of_room(_):
        with full(but=0):
            use_up_the_log(database)
        restart()

    interrupt(company, random, stop_for_want_of_room)


def test_two_runs_start_at_once_while_a_reader_looks(store, company, random):
    with company.being_read() as days:
        for _ in ("on an empty store", "on yesterday's"):
            company.next_day()
            with company.running() as first:
                time.sleep(random.uniform(0, 2))
                with company.running() as second:
                    said = [process.communicate(timeout=600)[0] for process in (first, second)]
            assert [first.returncode, second.returncode] == [0, 0], said
            assert company.look(store) == company.day
    company.require_sound()
    assert days >= {1, 2}


def test_a_killed_run_gives_up_its_turn_and_a_live_one_keeps_it(company):
    definitions = build_definitions(workspace := company.folder.workspace)
    with company.running() as process:
        wait_for(process, "harvest/")
        assert [name for name in held_locks(workspace.home) if name.startswith("run-")]
        kill(process)
    with dg.DagsterInstance.from_config(str(prepare_instance(workspace))) as instance:
        sensor, cursor, seen = definitions.resolve_sensor_def("dead_runs"), None, []
        (killed,) = instance.get_runs()

        def tick():
            nonlocal cursor
            context = dg.build_sensor_context(instance, cursor, definitions=definitions)
            with ThreadPoolExecutor(1) as elsewhere:  # A thread may take its own lock again.
                cursor = elsewhere.submit(sensor.evaluate_tick, context).result().cursor
            seen.append(instance.get_run_by_id(killed.run_id).status.value)

        with alive(company.folder.store, killed.run_id):
            tick()
            tick()
        tick()
        tick()
    assert seen == ["STARTED", "STARTED", "STARTED", "FAILURE"]
    assert list(workspace.home.glob("locks/run-*")) == []
