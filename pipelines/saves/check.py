"""`check_world`: compares a saved world's light with fresh light."""

from __future__ import annotations

import functools

from jaxcore.backends import check_backend_name
from pipelines.formats.opening import BlockSources, Location
from pipelines.lighting.check import NO_STORED_LIGHT, LightReport, compare_light
from pipelines.saves.scans import Corners, Look, Scan, ScannedTile
from pipelines.saves.stages import Light
from pipelines.support.work import Progress, silent
from pipelines.voxels.rules import check_calculation


def check_world(
    path: Location,
    *,
    calculation: str | None = None,
    backend: str | None = None,
    blocks: BlockSources = None,
    box: Corners | None = None,
    skip_damaged: bool = False,
    workers: int | None = None,
    scheduler: str | None = None,
    progress: Progress = silent,
) -> LightReport:
    """Compares the light in a saved world of any size with the light that its blocks give.

    Args:
        path: A Minecraft or Hytale world or region, or a store.
        calculation: As for `World.relight`.
        backend: One of `kernels.available_backends()`. The default is each worker's fastest.
        blocks: Block definitions, as for `World.open`.
        box: Two corners, to read only the cells between them.
        skip_damaged: As for `World.open`.
        workers: As for `relight_world`.
        scheduler: As for `relight_world`.
        progress: Is called with the number of tiles done and their total.

    Returns:
        What `World.check_light` would, except that the matching sections are only counted.
    """
    check_backend_name(backend)
    scan = Scan.of(path, blocks, box, skip_damaged, workers, scheduler, progress)
    defaults = scan.sources[0].loader(with_light=True).contents
    if defaults.stored is None:
        raise ValueError(NO_STORED_LIGHT)
    calculation = str(defaults.calculation if calculation is None else calculation)
    check_calculation(calculation, defaults.rules)
    compare = functools.partial(_compare, Light(calculation, backend, allow_unknown=True))
    report = LightReport(defaults.stored.side)
    with scan.findings(Look(compare, with_light=True, with_halo=True)) as tiles:
        for tile in tiles:
            report._add(tile)
    scan.warn(of_unknown=True)
    return report


def _compare(lighter: Light, piece: ScannedTile) -> LightReport:
    stored, store = piece.contents.stored, piece.contents.store
    assert stored is not None
    fresh = lighter.light(piece.contents, piece.floor)
    report = compare_light(stored, fresh.section, store.section, silent, within=piece.box)
    report.unlisted, report.matching = len(report.matching), []
    return report
