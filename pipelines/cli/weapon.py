"""`voxjax weapon`."""

import enum
import json
import math
from pathlib import Path
from typing import Annotated, Any

import numpy as np
import typer

from pipelines.cli.common import JsonOption
from pipelines.cli.terminal import one_line, print_table
from pipelines.combat.arena.trial import TICK_RATE, Trial
from pipelines.combat.interactions.assets import EXAMPLE_PACK, InteractionAssets
from pipelines.combat.interactions.roots import BUTTONS
from pipelines.combat.interactions.scheduler import Event
from pipelines.pictures.reach import draw_reach
from pipelines.support.errors import FormatError
from pipelines.support.files import check_destination, replacing

Button = enum.StrEnum("Button", {name: name for name in BUTTONS})  # type: ignore[misc]

_LONGEST_HOLD = 3600


def weapon(
    packs: Annotated[
        list[Path] | None,
        typer.Argument(
            metavar="[PACK]...",
            help="Asset folders or zip files; later ones override earlier ones. Default: an "
            "example with the items Ash_Staff, Buckler and Sling.",
        ),
    ] = None,
    root: Annotated[str | None, typer.Option(metavar="ID", help="A root interaction.")] = None,
    item: Annotated[
        str | None, typer.Option(metavar="ID", help="An item, for its root and its variables.")
    ] = None,
    hold: Annotated[
        float, typer.Option(min=0, max=_LONGEST_HOLD, metavar="SECONDS", help="Of each press.")
    ] = 0,
    button: Annotated[
        Button, typer.Option(metavar="NAME", case_sensitive=False, help="The button to press.")
    ] = Button["Primary"],
    presses: Annotated[int, typer.Option(min=1, metavar="N", help="How often, for a combo.")] = 1,
    distance: Annotated[
        float, typer.Option(metavar="BLOCKS", help="How far ahead the dummy stands.")
    ] = 2,
    plot: Annotated[
        Path | None, typer.Option(metavar="PNG", help="Draw the weapon's reach.")
    ] = None,
    as_json: JsonOption = False,
) -> None:
    """Use a weapon on a dummy, and print the timeline of its interactions."""
    if root is None and item is None:
        raise ValueError("name what to use, with --item or --root")
    if not math.isfinite(distance):
        raise ValueError(f"--distance must be a number of blocks, not {distance}")
    if plot:
        check_destination(plot, (".png",))
    trial = Trial(InteractionAssets(packs or EXAMPLE_PACK), item, root, str(button), hold, presses)
    rows: list[dict[str, Any]] = []
    try:
        for event in trial.run(np.array([(0, 0, -distance)], float)):
            rows.append(_as_row(event))
    except FormatError:
        if not as_json:  # the timeline shows how the chain came to that
            _print_table(rows)
        raise
    damage = sum(row["amount"] for row in rows if row["kind"] == "damage")
    hits, seconds = sum(row["kind"] == "hit" for row in rows), rows[-1]["time"]
    if plot:
        with replacing(plot) as file:
            draw_reach(file, one_line(f"{item or root}, held for {hold:g} s"), trial.first_hits)
    if as_json:
        print(
            json.dumps(
                {"hits": hits, "damage": damage, "seconds": seconds, "events": rows}, indent=2
            )
        )
    else:
        _print_table(rows)
        print(f"\nhits: {hits}, damage: {damage:g}, seconds: {seconds:.3f}")


def _as_row(event: Event) -> dict[str, Any]:
    who = "dummy" if event.entity == 0 else "fighter"
    row = {"tick": event.tick, "time": event.tick / TICK_RATE, "who": who}
    return row | {"kind": event.kind, "id": event.name} | event.details


def _is_worth_a_line(row: dict[str, Any]) -> bool:
    """Steps without an id are glue, and a dummy's health only repeats the damage."""
    is_glue = row["kind"] == "step" and not row["id"]
    return not is_glue and not (row["kind"] == "stat" and row["who"] == "dummy")


def _print_table(rows: list[dict[str, Any]]) -> None:
    lines = [("tick", "time", "event", "id", "")]
    for row in filter(_is_worth_a_line, rows):
        tick, time, _, kind, name, *details = row.items()
        said = ", ".join(f"{key} {_shown(value)}" for key, value in details if value is not False)
        lines.append((str(tick[1]), f"{time[1]:.3f}", kind[1], one_line(name[1]), one_line(said)))
    print_table(lines, ">><<<")


def _shown(value: Any) -> str:
    if isinstance(value, list | tuple):
        return f"({', '.join(map(_shown, value))})"
    return f"{round(value, 3) + 0.0:g}" if isinstance(value, float) else str(value)
