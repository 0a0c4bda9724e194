"""`learn_blocks`: defines a save's undefined blocks by its stored light."""

from __future__ import annotations

import json
from pathlib import Path

from pipelines.formats.opening import BlockSources, Location, definition_paths, existing
from pipelines.formats.report import LearntRow
from pipelines.lighting.learning import Subject, Votes, add_votes, decide, take_votes
from pipelines.saves.opening import open_dimensions
from pipelines.saves.scans import Corners, Look, Scan, ScannedTile
from pipelines.saves.workers import check_workers
from pipelines.support.files import check_destination, replacing
from pipelines.support.work import Progress, silent
from pipelines.voxels.boxes import as_corners


def learn_blocks(
    path: Location,
    out: Location | None = None,
    *,
    blocks: BlockSources = None,
    box: Corners | None = None,
    workers: int | None = None,
    scheduler: str | None = None,
    progress: Progress = silent,
) -> dict[str, dict[str, LearntRow]]:
    """Infers the light and opacity of undefined blocks from the light that a game has stored.

    All of the save's dimensions vote. A damaged chunk is left out with a warning.

    Args:
        path: A Minecraft or Hytale world, a folder of regions, or one region.
        out: A `.json` file for the table, which `blocks=` can then read.
        blocks: Block definitions, as for `World.open`.
        box: Two corners, to read only the cells between them.
        workers: As for `relight_world`.
        scheduler: As for `relight_world`.
        progress: Is called with the number of tiles done and their total.

    Returns:
        The table: its `"blocks"` and `"fluids"`, with a row for each. A row has `opacity` and
        `light`, the number of `cells` that voted, and under `guessed` the keys in doubt.
    """
    check_workers(workers, scheduler)
    target = None if out is None else Path(out).expanduser()
    if target:
        check_destination(target, (".json",))
    definitions = [each.absolute() for each in definition_paths(blocks)]
    if target and any(target.resolve() == each.resolve() for each in definitions):
        raise ValueError(f"{out}: it would replace a table that is being read; choose another")
    sources = open_dimensions(existing(path).absolute(), definitions).sources
    if not sources[0].holds_light or sources[0].holds_definitions:
        raise ValueError(f"{path}: only a game's own save has light to learn from")
    scan = Scan(path, sources, as_corners(box), workers, scheduler, progress)
    table: dict[str, dict[str, LearntRow]] = {"blocks": {}, "fluids": {}}
    for subject, row in learn(scan).items():
        table["fluids" if subject.is_fluid else "blocks"][subject.key] = row
    if target:
        with replacing(target) as file:
            file.write(_as_json(table).encode())
    scan.warn(of_unknown=False)
    return table


def learn(scan: Scan) -> dict[Subject, LearntRow]:
    for source in scan.sources:
        source.skips_damage = True
    with scan.findings(Look(_vote, with_light=True, with_halo=True)) as tiles:
        return decide(add_votes(tiles))


def _vote(piece: ScannedTile) -> dict[Subject, Votes]:
    return take_votes(piece.contents, piece.box)


def _as_json(table: dict[str, dict[str, LearntRow]]) -> str:
    """Gives each row a line, since people edit the file."""
    parts = []
    for kind, rows in table.items():
        lines = ",".join(f"\n    {json.dumps(key)}: {json.dumps(row)}" for key, row in rows.items())
        parts.append(f'  "{kind}": {{{lines}\n  }}')
    return "{\n" + ",\n".join(parts) + "\n}\n"
