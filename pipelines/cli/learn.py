"""`voxjax learn`."""

from pathlib import Path
from typing import Annotated

import typer

from pipelines.cli import common
from pipelines.cli.terminal import progress_bar, report
from pipelines.saves.learn import learn_blocks


def learn(
    path: common.WorldArgument,
    out: Annotated[Path, typer.Option(metavar="FILE", help="The .json table to write.")],
    blocks: common.BlocksOption = None,
    box: common.BoxOption = None,
    workers: common.WorkersOption = 1,
    scheduler: common.SchedulerOption = None,
    as_json: common.JsonOption = False,
) -> None:
    """Write a table of the undefined blocks, from the light that the game stored.

    --blocks reads such a table. Check the rows that say "guessed" first.
    """
    with progress_bar("Learning") as progress:
        table = learn_blocks(
            path,
            out,
            blocks=blocks,
            box=common.box_of(box),
            workers=workers,
            scheduler=scheduler,
            progress=progress,
        )
    rows = table["blocks"] | table["fluids"]
    guesses = {key: row["guessed"] for key, row in rows.items() if row["guessed"]}
    learnt = len(rows) - len(guesses)
    lines = {"learnt": f"{learnt:,} rows", "guessed": f"{len(guesses):,} rows", "written to": out}
    report({"out": str(out), "learnt": learnt, "guesses": guesses}, lines, as_json)
