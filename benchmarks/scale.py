"""The streamed jobs on large worlds tiled from samples: their growth, memory and use of cores."""

import argparse
import os
import shutil
import subprocess
import sys
import tempfile
from pathlib import Path
from typing import NamedTuple

from benchmarks.tiling import Tiler, definitions_of
from pipelines.support.work import THREADS_VARIABLE

MOST_MEGABYTES = 1500
MOST_GROWTH = 11  # of the time, for ten times the regions
TWO_CORES = 1.6

JOBS = {
    "relight": "relight {world} --out {out}/relit",
    "check": "relight {world} --check",
    "info": "info {world}",
    "find": "find {world} {block} --out {out}/cells.parquet",
    "map": "map {world} --out {out}/map.png",
}

# Times the command without starting Python and importing JAX.
_TIMED = """
import sys, time, pipelines.public
from pipelines.cli.app import main
start = time.perf_counter()
try:
    main()
except SystemExit as ending:
    assert ending.code in (0, 1), "it failed"
print(time.perf_counter() - start)
"""


class Run(NamedTuple):
    seconds: float
    megabytes: float  # the peak resident size


def run(job: str, world: Path, definitions: Path | None, cores: int) -> Run:
    """Only a relight fills several cores from one process. The other jobs get a worker for each."""
    out, block = world.with_name("out"), "Ore_Iron_Stone" if definitions else "iron_ore"
    out.mkdir()
    arguments = [part.format(world=world, out=out, block=block) for part in JOBS[job].split()]
    arguments += ["--blocks", str(definitions)] if definitions else []
    threads, workers = (cores, 1) if job == "relight" else (1, cores)
    command = [sys.executable, "-c", _TIMED, *arguments, "--workers", str(workers)]
    environment = os.environ | {THREADS_VARIABLE: str(threads)}
    with subprocess.Popen(command, env=environment, stdout=subprocess.PIPE) as process:
        assert process.stdout is not None
        printed = process.stdout.read()
        _, status, usage = os.wait4(process.pid, 0)
    if status:
        raise RuntimeError(f"{job} failed")
    shutil.rmtree(out)
    return Run(float(printed.split()[-1]), usage.ru_maxrss * 1024 / 1e6)


def measure(sample: Path, regions: int, jobs: list[str], scratch: Path) -> bool:
    tiler, definitions, met = Tiler(sample), definitions_of(sample), []
    print(f"{sample.name}: {10 * regions} regions, {10 * regions * tiler.region_cells:.3g} cells")
    small, large = scratch / "a tenth", scratch / "whole"
    tiler.write(small, regions)
    tiler.write(large, 10 * regions)
    for job in jobs:
        tenth, one = (run(job, world, definitions, cores=1) for world in (small, large))
        two = run(job, large, definitions, cores=2)
        growth, gain = one.seconds / tenth.seconds, one.seconds / two.seconds
        print(
            f"  {job:8} {one.seconds:5.1f} s, {growth:.1f}x a tenth (goal {MOST_GROWTH}x); "
            f"two cores {two.seconds:5.1f} s, {gain:.2f}x (goal {TWO_CORES}x); "
            f"{tenth.megabytes:.0f}, {one.megabytes:.0f} and {two.megabytes:.0f} MB",
            flush=True,
        )
        met.append(growth <= MOST_GROWTH and gain >= TWO_CORES and one.megabytes < MOST_MEGABYTES)
    return all(met)


if __name__ == "__main__":
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("samples", nargs="+", type=Path)
    parser.add_argument("--regions", type=int, default=4, help="of the smaller world")
    parser.add_argument("--jobs", nargs="+", choices=JOBS, default=list(JOBS))
    arguments, met = parser.parse_args(), []
    for chosen in arguments.samples:
        with tempfile.TemporaryDirectory() as folder:
            met.append(measure(chosen, arguments.regions, arguments.jobs, Path(folder)))
    sys.exit(not all(met))
