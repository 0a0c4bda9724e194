"""`voxjax relight --check`."""

import collections
from typing import Any

from pipelines.cli.terminal import report
from pipelines.lighting.check import LightReport
from pipelines.voxels.boxes import Key

_WORST_LISTED = 5


def report_check(found: LightReport, seconds: float, *, strict: bool, as_json: bool) -> bool:
    """Prints the comparison, and returns whether the stored light passes."""
    report(_for_scripts(found) | {"relight_seconds": seconds}, _for_people(found, seconds), as_json)
    return not found.differing and not (strict and found.never_lit)


def _for_scripts(found: LightReport) -> dict[str, Any]:
    differing = {"differing": found.differing, "differing_on_rim": found.differing_on_rim}
    return {
        "section_side": found.side,
        "counts": found.counts(),
        "never_lit": found.never_lit,
        "outdated": found.outdated,
        **{
            kind: [
                {"section": key, "cells": cells, **found.differences[key]._asdict()}
                for key, cells in sections.items()
            ]
            for kind, sections in differing.items()
        },
    }


def _for_people(found: LightReport, seconds: float) -> dict[str, object]:
    counts = found.counts()
    return {
        "relit": f"{sum(counts.values()):,} sections, {found.side} cells wide, in {seconds:.2f} s",
        **{kind.replace("_", " "): f"{count:,}" for kind, count in counts.items()},
        "worst": _worst(found.differing, found),
        "worst on rim": _worst(found.differing_on_rim, found),
    }


def _worst(sections: dict[Key, int], found: LightReport) -> list[str]:
    lines = []
    for key, cells in collections.Counter(sections).most_common(_WORST_LISTED):
        cell, channel, stored, fresh = found.differences[key]
        lines.append(
            f"{cells:,} of {found.side**3:,} cells in section {key}; at {cell}, {channel} light "
            f"is stored as {stored} and should be {fresh}"
        )
    if len(sections) > _WORST_LISTED:
        lines.append(f"and {len(sections) - _WORST_LISTED:,} more sections, which --json lists")
    return lines
