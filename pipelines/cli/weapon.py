"""`voxjax weapon`."""

import enum
from pathlib import Path
from typing import Annotated

import typer

from pipelines.cli.common import JsonOption
from pipelines.cli.terminal import complain, one_line, progress_bar
from pipelines.cli.weapon_output import print_steps, print_timeline, print_uses
from pipelines.combat.arena.balance import ahead, try_weapons, unknown_steps
from pipelines.combat.arena.trial import Trial
from pipelines.combat.interactions.assets import EXAMPLE_PACK, InteractionAssets
from pipelines.combat.interactions.roots import BUTTONS
from pipelines.combat.interactions.scheduler import Event
from pipelines.combat.interactions.steps.flow import HEADINGS
from pipelines.pictures.reach import draw_reach
from pipelines.support.errors import FormatError
from pipelines.support.files import check_destination, replacing

Button = enum.StrEnum("Button", {name: name for name in BUTTONS})  # type: ignore[misc]
Heading = enum.StrEnum("Heading", {name: name for name in HEADINGS})  # type: ignore[misc]

UNKNOWN_STEP = 4

_LONGEST_HOLD = 3600


def weapon(
    packs: Annotated[
        list[Path] | None,
        typer.Argument(
            metavar="[PACK]...",
            help="Asset folders or zip files; later ones override earlier ones. Default: an "
            "example, whose items --all lists.",
        ),
    ] = None,
    root: Annotated[str | None, typer.Option(metavar="ID", help="A root interaction.")] = None,
    item: Annotated[
        str | None, typer.Option(metavar="ID", help="An item, for its root and its variables.")
    ] = None,
    every: Annotated[
        bool, typer.Option("--all", help="Compare a tap and a full hold of every weapon.")
    ] = False,
    hold: Annotated[
        float, typer.Option(min=0, max=_LONGEST_HOLD, metavar="SECONDS", help="Of each press.")
    ] = 0,
    button: Annotated[
        Button, typer.Option(metavar="NAME", case_sensitive=False, help="The button to press.")
    ] = Button["Primary"],
    presses: Annotated[
        int, typer.Option(min=1, max=1000, metavar="N", help="How often, for a combo.")
    ] = 1,
    distance: Annotated[
        float, typer.Option(metavar="BLOCKS", help="How far ahead the dummy stands.")
    ] = 2,
    stat: Annotated[
        list[str] | None,
        typer.Option(
            metavar="NAME=VALUE",
            help="A stat that the fighter starts with, such as Mana=100. Repeatable.",
        ),
    ] = None,
    move: Annotated[
        Heading | None,
        typer.Option(
            metavar="DIRECTION",
            case_sensitive=False,
            help=f"Which way the fighter walks: {', '.join(HEADINGS)}. Default: it stands.",
        ),
    ] = None,
    plot: Annotated[
        Path | None, typer.Option(metavar="PNG", help="Draw the weapon's reach.")
    ] = None,
    as_csv: Annotated[bool, typer.Option("--csv", help="Print --all as CSV.")] = False,
    as_json: JsonOption = False,
) -> None:
    """Use a weapon on a dummy and print the timeline, or compare all weapons."""
    if every and (item or root or hold or presses > 1 or plot):
        raise ValueError("--all does not go with --item, --root, --hold, --presses or --plot")
    if not every and root is None and item is None:
        raise ValueError("name what to use, with --item or --root, or compare weapons with --all")
    if as_csv and (as_json or not every):
        raise ValueError("--csv needs --all, and does not go with --json")
    if plot:
        check_destination(plot, (".png",))
    stats, heading = dict(map(_read_stat, stat or ())), move and str(move)
    assets = InteractionAssets(packs or EXAMPLE_PACK)
    trial = Trial(assets, item, root, str(button), hold, presses, stats, heading)
    if every:
        _compare(trial, distance, as_csv, as_json)
    else:
        _use(trial, distance, plot, as_json)


def _read_stat(given: str) -> tuple[str, float]:
    name, _, value = given.partition("=")
    try:
        return name.strip(), float(value if name.strip() else "")
    except ValueError:
        raise ValueError(f"--stat takes NAME=VALUE, such as Mana=100, not {given!r}") from None


def _compare(trial: Trial, distance: float, as_csv: bool, as_json: bool) -> None:
    if not trial.assets.weapons():
        raise ValueError("the packs have no item with an interaction; --root tries a root alone")
    with progress_bar("Trying weapons") as progress:
        uses = try_weapons(
            trial.assets,
            button=trial.button,
            distance=distance,
            stats=trial.stats,
            heading=trial.heading,
            progress=progress,
        )
    print_uses(uses, as_csv=as_csv, as_json=as_json)


def _use(trial: Trial, distance: float, plot: Path | None, as_json: bool) -> None:
    trial.check_stats()
    events: list[Event] = []
    try:
        for event in trial.events_in(trial.prepared(ahead([distance]))):
            events.append(event)
    except FormatError:
        if not as_json:  # the timeline shows how the chain came to that
            print_steps(events)
        raise
    if plot:
        title = one_line(f"{trial.item or trial.root}, held for {trial.hold:g} s")
        with replacing(plot) as file:
            draw_reach(file, title, trial.first_hits)
    print_timeline(events, as_json)
    if unknown := unknown_steps(events):
        for name, place in unknown.items():
            complain("error", f"{place}: {name} is not known, so this result lacks what it does")
        raise typer.Exit(UNKNOWN_STEP)
