"""`voxjax relight`."""

import dataclasses
import time
from pathlib import Path
from typing import Annotated

import typer

from pipelines.cli import common
from pipelines.cli.check import report_check
from pipelines.cli.terminal import complain, progress_bar, report
from pipelines.formats.report import RelightReport
from pipelines.saves.check import check_world
from pipelines.saves.relight import relight_world
from pipelines.saves.scans import TILE_SIZE


def relight(
    path: common.WorldArgument,
    out: Annotated[
        Path | None, typer.Option(metavar="DEST", help="A new folder for the relit world.")
    ] = None,
    in_place: Annotated[
        bool, typer.Option("--in-place", help="Replace the world's own files. Keep a backup.")
    ] = False,
    check: Annotated[
        bool, typer.Option("--check", help="Write nothing; compare stored light with fresh light.")
    ] = False,
    strict: Annotated[
        bool, typer.Option("--strict", help="With --check, also fail on sections never lit.")
    ] = False,
    calculation: common.CalculationOption = None,
    blocks: common.BlocksOption = None,
    sky: Annotated[
        bool | None,
        typer.Option(help="For one Minecraft dimension. Default: by the dimension's type."),
    ] = None,
    allow_unknown: Annotated[
        bool,
        typer.Option(
            "--allow-unknown", help="Take undefined blocks for solid and dark; learn none."
        ),
    ] = False,
    workers: common.WorkersOption = 1,
    scheduler: common.SchedulerOption = None,
    tile_size: Annotated[
        int, typer.Option(metavar="CELLS", help="The width that a worker lights at once.")
    ] = TILE_SIZE,
    restart: Annotated[
        bool, typer.Option("--restart", help="Discard an interrupted job instead of resuming it.")
    ] = False,
    box: common.BoxOption = None,
    since: Annotated[
        str | None,
        typer.Option(metavar="DATE", help="Only around the chunks saved from then on: 2026-03-31."),
    ] = None,
    skip_damaged: common.SkipDamagedOption = False,
    backend: common.BackendOption = None,
    as_json: common.JsonOption = False,
) -> None:
    """Relight a world and write it back, or check its light. The same command resumes a job.

    Exits with 1 if --check finds differences off the rim, and 3 if damaged chunks were not lit.
    """
    if [out is not None, in_place, check].count(True) != 1:
        raise ValueError("relight needs one of --out, --in-place and --check")
    start = time.perf_counter()
    if check:
        if since or restart or tile_size != TILE_SIZE:
            raise ValueError("--since, --restart and --tile-size go with --out and --in-place")
        if sky is not None:
            raise ValueError("--sky and --no-sky go with --out and --in-place")
        with progress_bar("Checking") as progress:
            found = check_world(
                path,
                calculation=calculation,
                backend=backend.value if backend else None,
                blocks=blocks,
                box=common.box_of(box),
                skip_damaged=skip_damaged,
                workers=workers,
                scheduler=scheduler,
                progress=progress,
            )
        agrees = report_check(found, time.perf_counter() - start, strict=strict, as_json=as_json)
        raise typer.Exit(0 if agrees else common.DIFFERENCES)
    if strict:
        raise ValueError("--strict goes with --check")

    try:
        with progress_bar("Relighting") as progress:
            done = relight_world(
                path,
                out,
                in_place=in_place,
                box=common.box_of(box) if box else None,
                since=since,
                blocks=blocks,
                calculation=calculation,
                sky=sky,
                allow_unknown=allow_unknown,
                workers=workers,
                scheduler=scheduler,
                tile_size=tile_size,
                restart=restart,
                backend=backend.value if backend else None,
                progress=progress,
            )
    except KeyboardInterrupt:
        complain(
            "interrupted", "the same command resumes the job, without --restart if it had that"
        )
        raise
    seconds = time.perf_counter() - start
    result = dataclasses.asdict(done) | {"out": str(out or path), "seconds": seconds}
    report(result, _for_people(done, seconds) | {"written to": out or path}, as_json)
    raise typer.Exit(common.DAMAGE if done.damaged else 0)


def _for_people(done: RelightReport, seconds: float) -> dict[str, object]:
    resumed = f", {done.resumed:,} of them by an earlier run" if done.resumed else ""
    rarer = {
        "rim": (done.rim, "of those lit, marked for the game to finish"),
        "near guesses": (done.guessed, "of those lit, marked for the game to finish"),
        "kept": (done.kept, "near guessed blocks, left with the game's light"),
        "learnt": (len(done.learnt), "undefined states, from the stored light"),
        "guessed": (len(done.guesses), "undefined states; `voxjax learn` lists them"),
        "unfinished": (done.unfinished, "left as they were"),
        "too old": (done.too_old, "from Minecraft 1.13 or older, left for the game to light"),
        "to upgrade": (done.lost_on_upgrade, "of those lit; the game will discard their light"),
        "damaged": (len(done.damaged), "carried over as they were"),
    }
    return {
        "regions": f"{done.regions:,} in {seconds:.1f} s{resumed}",
        "chunks lit": f"{done.lit:,}, of which {done.changed:,} changed",
        **{label: f"{count:,} {remark}" for label, (count, remark) in rarer.items() if count},
        "passed over": done.passed_over,
    }
