"""The same jobs on local processes, and on a real Dask cluster on loopback."""

import contextlib
import functools
import os
import subprocess
import sys
from pathlib import Path

import numpy as np
import pytest

from pipelines import relight_world
from pipelines.saves.workers import starting_workers
from pipelines.support.work import thread_count
from tests.builders.minecraft import chunk, write_region
from tests.reference.saves import files_in

LOOPBACK = ["--host", "127.0.0.1", "--no-dashboard", "--dashboard-address", "127.0.0.1:0"]


@pytest.fixture(scope="module")
def cluster(tmp_path_factory):
    """A client of a scheduler and two workers, which are started as the docs say."""
    import distributed

    folder = tmp_path_factory.mktemp("cluster")
    shared = [*LOOPBACK, "--scheduler-file", folder / "scheduler.json"]
    worker = ["worker", "--nthreads", "1", "--no-nanny", "--local-directory", folder]
    with contextlib.ExitStack() as stack:
        for role in (["scheduler", "--port", "0"], worker, worker):
            command = [sys.executable, "-m", "dask", *role, *shared]
            process = subprocess.Popen(command, cwd=folder, stderr=subprocess.DEVNULL)
            stack.enter_context(process)
            stack.callback(process.kill)
        client = distributed.Client(scheduler_file=shared[-1], set_as_default=False)
        stack.enter_context(client).wait_for_workers(2, timeout=60)
        yield client


@pytest.fixture(params=["processes", "dask"])
def on_workers(request):
    if request.param == "processes":
        return ["--workers", 2]
    return ["--scheduler", request.getfixturevalue("cluster").scheduler.address]


def test_workers_write_the_same_world(voxjax, own_world, relit_files, on_workers):
    assert voxjax("relight", own_world.name, "--in-place", *on_workers).status == 0
    assert files_in(own_world) == relit_files


def test_workers_write_the_same_hits(voxjax, hytale_world, on_workers):
    random = np.random.default_rng(0)
    np.save("rays.npy", np.c_[random.uniform(-70, 70, (5000, 3)), random.normal(size=(5000, 3))])
    command = ["raycast", hytale_world, "rays.npy", "--blocks", hytale_world / "table.json"]
    assert voxjax(*command, "--out", "alone.csv", "--json").json["hit"] > 400
    voxjax(*command, "--out", "shared.csv", *on_workers)
    assert Path("shared.csv").read_bytes() == Path("alone.csv").read_bytes()


def test_a_workers_error_reaches_the_user_as_it_is(voxjax, hytale_world, on_workers, out):
    outcome = voxjax("relight", hytale_world, "--out", out, *on_workers)
    assert (outcome.status, outcome.err.count("\n")) == (2, 1)
    assert "region.bin: no definition for stone" in outcome.err


def test_a_dask_worker_that_is_killed_in_the_middle_costs_nothing(cluster, tmp_path, out):
    world = tmp_path / "world"
    for x in range(12):
        write_region(world, {(32 * x + i, i): chunk(32 * x + i, i) for i in range(32)})
    pids, killed = cluster.run(os.getpid), []

    def progress(done, total):
        if done == 1:
            killed.append(next(worker for worker, tasks in cluster.processing().items() if tasks))
            os.kill(pids[killed[0]], 9)

    relight_world(world, out, scheduler=cluster.scheduler.address, tile_size=32, progress=progress)
    assert list(cluster.nthreads()) == list(set(pids) - set(killed))
    relight_world(world, tmp_path / "alone")
    assert files_in(out) == files_in(tmp_path / "alone")


def test_a_local_worker_that_dies_is_reported():
    with (
        pytest.raises(ChildProcessError, match="a worker process died"),
        starting_workers(2, None) as pool,
    ):
        list(pool.run([functools.partial(os._exit, 1)]))


def test_the_limit_on_threads(monkeypatch):
    monkeypatch.setenv("VOXJAX_THREADS", "1")
    assert thread_count() == 1
    monkeypatch.setenv("VOXJAX_THREADS", "many")
    with pytest.raises(ValueError, match="VOXJAX_THREADS must be a whole number"):
        thread_count()


def test_workers_and_their_parent_share_a_card(on_workers, hytale_world, tmp_path):
    count, scheduler = (2, None) if on_workers[0] == "--workers" else (1, on_workers[1])
    setting = functools.partial(os.getenv, "XLA_PYTHON_CLIENT_PREALLOCATE")
    with starting_workers(count, scheduler) as pool:
        assert list(pool.run([setting])) == ["false"]
    program = """
import os, sys
from jax._src import xla_bridge
start = xla_bridge._init_backend
def tell_and_start(name):
    print(os.getenv("XLA_PYTHON_CLIENT_PREALLOCATE"))
    return start(name)
xla_bridge._init_backend = tell_and_start
from pipelines.cli.app import main
main(sys.argv[1:])
"""
    np.save(tmp_path / "rays.npy", np.ones((1, 6)))
    command = ["raycast", hytale_world, "rays.npy", "--out", "hits.npy", *map(str, on_workers)]
    others = {name: value for name, value in os.environ.items() if "PREALLOCATE" not in name}
    run = subprocess.run(
        [sys.executable, "-c", program, *command],
        cwd=tmp_path,
        env=others,
        capture_output=True,
        text=True,
    )
    assert (run.returncode, run.stdout.split()[0]) == (0, "false")
