import subprocess
import tempfile
from contextlib import ExitStack, contextmanager, suppress
from pathlib import Path
from random import Random
from unittest import mock

import pytest

from tests.support import postgres
from tests.support.faults import Company
from tests.support.workspaces import Folder


def pytest_generate_tests(metafunc):
    if "seed" in metafunc.fixturenames:
        metafunc.parametrize("seed", range(metafunc.config.getoption("--fault-seeds")))


@pytest.fixture
def random(seed, request):
    return Random(request.node.name)


@pytest.fixture
def restart_postgres(monkeypatch):
    """Puts the store in a server of the test's own."""
    with postgres.restartable_server() as (url, restart):
        monkeypatch.setenv("ASSAY_DATABASE_URL", postgres.Database(url).url)
        yield restart


@pytest.fixture
def company(folder):
    return Company(folder)


@contextmanager
def _mounted(disk):
    """Yields a context in which only so many bytes are free there."""
    mount = subprocess.run(["mount", "-t", "tmpfs", "-o", "size=128m", "assay", disk], capture_output=True)
    if mount.returncode:
        pytest.skip("This user may not mount a tmpfs, which is the disk that gets full.")

    @contextmanager
    def full(but):
        with (ballast := disk / "ballast").open("wb", buffering=0) as stream:
            with suppress(OSError):
                while True:
                    stream.write(bytes(2**20))
            stream.truncate(stream.tell() - but)
        try:
            yield
        finally:
            ballast.unlink()

    try:
        yield full
    finally:
        subprocess.run(["umount", "--lazy", disk], check=True)


@pytest.fixture
def small_disk(tmp_path):
    """A company on a file system of its own, and the context that fills it."""
    (disk := tmp_path.resolve() / "disk").mkdir()
    with _mounted(disk) as full:
        yield Company(Folder(disk / "company")), full


@pytest.fixture
def small_postgres(monkeypatch):
    """The store's database on a file system of its own, the context that fills it, and a restart."""
    # Not under `tmp_path`, which the server's user may not enter.
    with tempfile.TemporaryDirectory(prefix="assay-disk-") as disk, ExitStack() as running:
        full = running.enter_context(_mounted(Path(disk)))
        with mock.patch.object(tempfile, "tempdir", disk):
            url, restart = running.enter_context(postgres.restartable_server())
        monkeypatch.setenv("ASSAY_DATABASE_URL", (database := postgres.Database(url)).url)
        yield database, full, restart
