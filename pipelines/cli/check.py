"""`voxjax relight --check`."""

import collections
from typing import Any

from pipelines.cli import common
from pipelines.cli.terminal import progress_bar, report
from pipelines.lighting.check import LightReport
from pipelines.world.boxes import Key, section_box
from pipelines.world.world import World

_WORST_LISTED = 5


def check_light(
    world: World,
    calculation: common.Calculation | None,
    backend: common.Backend | None,
    as_json: bool,
) -> bool:
    """Prints the comparison, and returns whether all agrees off the rim."""
    seconds = common.relight_in_memory(world, calculation, backend)
    with progress_bar("Comparing") as progress:
        found = world.check_light(progress)
    report(_for_scripts(found) | {"relight_seconds": seconds}, _for_people(found, seconds), as_json)
    return not found.differing


def _for_scripts(found: LightReport) -> dict[str, Any]:
    differing = {"differing": found.differing, "differing_on_rim": found.differing_on_rim}
    return {
        "section_side": found.side,
        "counts": found.counts(),
        "never_lit": found.never_lit,
        "outdated": found.outdated,
        **{
            kind: [{"section": key, "cells": cells} for key, cells in sections.items()]
            for kind, sections in differing.items()
        },
    }


def _for_people(found: LightReport, seconds: float) -> dict[str, object]:
    counts = found.counts()
    return {
        "relit": f"{sum(counts.values()):,} sections, {found.side} cells wide, in {seconds:.2f} s",
        **{kind.replace("_", " "): f"{count:,}" for kind, count in counts.items()},
        "worst": _worst(found.differing, found.side),
        "worst on rim": _worst(found.differing_on_rim, found.side),
    }


def _worst(sections: dict[Key, int], side: int) -> list[str]:
    return [
        f"{cells:,} of {side**3:,} cells in section {key}, from block {section_box(key, side).low}"
        for key, cells in collections.Counter(sections).most_common(_WORST_LISTED)
    ]
