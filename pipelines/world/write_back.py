"""`World.write_back`: checks what it is asked, and starts the job."""

import contextlib
import copy
import dataclasses
import re
import warnings
from pathlib import Path

from pipelines.formats.minecraft import saves
from pipelines.formats.minecraft.editing import has_block_entity
from pipelines.formats.minecraft.reader import MinecraftSource
from pipelines.formats.minecraft.region import MinecraftRegion
from pipelines.formats.opening import Location
from pipelines.saves import guards
from pipelines.saves.changes import Edited, find_changes
from pipelines.saves.edit_job import EditJob
from pipelines.saves.provenance import Provenance
from pipelines.saves.tasks import Settings
from pipelines.support.errors import LossWarning, some_of
from pipelines.support.work import Progress
from pipelines.voxels.contents import warn_of_damage
from pipelines.voxels.format import Game
from pipelines.world.state import WorldState

_TILE_SIZE = 128  # cells; what lies between far edits is then not loaded


@dataclasses.dataclass(frozen=True)
class WriteReport:
    """What `World.write_back` did.

    Attributes:
        cells: The cells that now hold another state.
        edited: The game's chunks that have such a cell.
        lit: The chunks that got fresh light: those and their neighbours.
        rim: Of those lit, the ones with an unknown neighbour, marked for the game to finish.
    """

    cells: int
    edited: int
    lit: int
    rim: int


def write_back(
    state: WorldState, out: Location | None, in_place: bool, allow_unknown: bool, progress: Progress
) -> WriteReport:
    if bool(in_place) == (out is not None):
        raise ValueError("give either out, for an edited copy, or in_place=True")
    provenance, edited = _edits_of(state)
    provenance.check_unchanged()
    world, source = _find_save(provenance)
    folder = world if world.is_dir() else world.parent
    target = folder if out is None else Path(out).expanduser().absolute()
    with contextlib.ExitStack() as held:
        if in_place:
            held.enter_context(guards.keeping_game_out([source]))
        else:
            guards.check_out(world, target)
        try:
            changes = find_changes(edited, source)
        except ValueError as error:
            raise type(error)(f"{world}: {error}") from None
        if emptied := set(filter(has_block_entity, changes.names)):
            message = (
                f"{some_of(emptied)} will be empty: voxjax carries no items, texts or the like"
            )
            warnings.warn(message, LossWarning, stacklevel=3)
        settings = Settings(folder, target, "seamless", _TILE_SIZE, None, bool(allow_unknown))
        report = EditJob(world, source, provenance, settings, changes.chunks).write(progress)
    carried = [f"{damage}; it is carried over as it was" for damage in report.damaged]
    warn_of_damage([*report.notes, *carried], stacklevel=3)
    return WriteReport(changes.cells, len(changes.chunks), report.lit, report.rim)


def _edits_of(state: WorldState) -> tuple[Provenance, Edited]:
    if (provenance := state.provenance) is None:
        is_hytale = state.contents.format.game is Game.HYTALE
        kind, build = ("a Hytale save", ".prefab.json") if is_hytale else ("no save", ".schem")
        raise ValueError(
            f"write_back writes into the Minecraft save that a world was opened from, and this one "
            f"is from {kind}; `export` it as a {build} file, and paste that in the game"
        )
    with state.locks.lock:
        sections = {key: copy.copy(state.store.section(key)) for key in provenance.edited}
        guessed = frozenset(provenance.guessed)
        return provenance, Edited(sections, state.palette.blocks, provenance.box, guessed)


def _find_save(provenance: Provenance) -> tuple[Path, MinecraftSource]:
    """Returns what is to be copied, which is the whole save if there is one, and the dimension."""
    world, regions = provenance.path, provenance.regions
    is_named = re.compile(MinecraftRegion.name_pattern).fullmatch
    renamed = [region for region in regions if not is_named(region.name)]
    if renamed and world.is_dir():
        raise ValueError(f"{renamed[0]}: the game reads no region of this name; move it away")
    save = saves.home_of(regions[0]).save
    if save and not renamed and saves.is_save(save) and world.is_relative_to(save):
        world, regions = save, sorted(p for p in regions[0].parent.iterdir() if is_named(p.name))
    return world, MinecraftSource(regions, provenance.definitions)
