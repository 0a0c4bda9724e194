"""`voxjax relight` on large worlds tiled from samples: its memory, its growth and its workers."""

import argparse
import json
import math
import os
import shutil
import subprocess
import sys
import tempfile
import time
from pathlib import Path
from typing import NamedTuple

from benchmarks.tiling import Tiler, definitions_of
from pipelines.support.work import THREADS_VARIABLE

MOST_MEGABYTES = 1500
GROWTH = (8, 12)  # for ten times the cells
TWO_WORKERS = 1.6


class Run(NamedTuple):
    seconds: float  # of the whole command
    job_seconds: float  # without starting Python and importing JAX
    megabytes: float  # the peak resident size of the largest process


def relight(world: Path, definitions: Path | None, workers: int) -> Run:
    """Times the whole command, with one thread to a worker."""
    out = world.with_name("out")
    command = [sys.executable, "-c", "from pipelines.cli.app import main; main()", "relight"]
    command += [str(world), "--out", str(out), "--workers", str(workers), "--json"]
    command += ["--blocks", str(definitions)] if definitions else []
    start = time.perf_counter()
    environment = os.environ | {THREADS_VARIABLE: "1"}
    with subprocess.Popen(command, env=environment, stdout=subprocess.PIPE) as process:
        report = json.load(process.stdout)  # type: ignore[arg-type]
        _, status, usage = os.wait4(process.pid, 0)
    run = Run(time.perf_counter() - start, report["seconds"], usage.ru_maxrss * 1024 / 1e6)
    if status or report["changed"] != 1024 * report["regions"]:
        raise RuntimeError(f"not every chunk was rewritten: {report}")
    shutil.rmtree(out)
    print(f"  {world.name}, {workers} at a time: {run.seconds:.1f} s, {run.megabytes:,.0f} MB")
    return run


def measure(sample: Path, cells: float, scratch: Path) -> bool:
    tiler, definitions = Tiler(sample), definitions_of(sample)
    regions = math.ceil(cells / 10 / tiler.region_cells)
    print(f"{sample.name}: {10 * regions} regions, {10 * regions * tiler.region_cells:.3g} cells")
    small, large = scratch / "a tenth", scratch / "whole"
    tiler.write(small, regions)
    tiler.write(large, 10 * regions)
    # The short run comes before and after the long one, as the machine's speed may drift.
    before, one, after = (relight(world, definitions, 1) for world in (small, large, small))
    two = relight(large, definitions, 2)

    memory = max(one.megabytes, two.megabytes)
    growth, gain = (
        2 * one.job_seconds / (before.job_seconds + after.job_seconds),
        one.seconds / two.seconds,
    )
    print(f"  memory: {memory:,.0f} MB a worker (goal under {MOST_MEGABYTES:,})")
    print(f"  ten times the cells: {growth:.1f}x the time (goal {GROWTH[0]}x to {GROWTH[1]}x)")
    print(f"  two workers: {gain:.2f}x one (goal {TWO_WORKERS}x)")
    return memory < MOST_MEGABYTES and GROWTH[0] <= growth <= GROWTH[1] and gain >= TWO_WORKERS


if __name__ == "__main__":
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("samples", nargs="+", type=Path)
    parser.add_argument("--cells", type=float, default=1e10)
    arguments, met = parser.parse_args(), []
    for chosen in arguments.samples:
        with tempfile.TemporaryDirectory() as folder:
            met.append(measure(chosen, arguments.cells, Path(folder)))
    sys.exit(not all(met))
