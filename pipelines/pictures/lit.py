"""Gives a picture its light, and leaves the world as it is."""

from collections.abc import Callable
from typing import NamedTuple

from jaxcore import LightGrid
from pipelines.lighting.calculations import Seamless, is_built_in
from pipelines.lighting.grid import LightGridBuilder
from pipelines.lighting.relight import relight
from pipelines.voxels.boxes import EVERYWHERE, CellBox, Key, Section
from pipelines.voxels.pasting import paste_into
from pipelines.voxels.store import BlockStore
from pipelines.voxels.stored_light import Validity
from pipelines.voxels.turning import Turn
from pipelines.world.world import World, view_of


class Lit(NamedTuple):
    """Sections of ids, and the light that belongs to them."""

    ids: Callable[[Key], Section]
    light: Callable[[Key], Section]
    grid: Callable[[], LightGrid]  # makes the same light as the kernels take it


def own_light(world: World) -> Lit:
    view = view_of(world)
    return Lit(view.ids, view.light, lambda: world.light_grid)


def has_light(world: World) -> bool:
    stored = world.stored._validities() if world.stored else ()
    is_stored = any(validity is not Validity.NEVER_LIT for _, validity in stored)
    return is_stored or view_of(world).has_been_lit


def fresh_light(world: World, backend: str | None = None) -> Lit:
    """Returns the world's own light if that will do, and otherwise a new one."""
    view = view_of(world)
    is_build = view.format.is_build
    with view.lock:
        can_repeat = is_built_in(view.calculation)
        if view.is_light_current and not (is_build and can_repeat):
            return own_light(world)
        calculation = view.calculation if can_repeat else Seamless()
        if not is_build:
            light = view.fresh_light(calculation, backend).section
            return Lit(view.ids, light, lambda: view.light_grid_of(light))
        store = _in_open_air(world)
        light = relight(store, view.light_table, calculation, backend).section
        return Lit(store.section, light, lambda: LightGridBuilder().build(store, light, changed=()))


def _in_open_air(build: World) -> BlockStore:
    """Returns a build with air around it. Without that, no sky would get in under its eaves."""
    store, bounds = BlockStore(), build.bounds
    if not bounds.is_empty:
        low, high = bounds.moved((-1, -1, -1)).low, bounds.moved((1, 1, 1)).high
        store.fill(CellBox(low, high).overlap(EVERYWHERE), 0)
        clipping = view_of(build).clip(Turn(), (0, 0, 0), air=False)
        paste_into(store, clipping, clipping.blocks)
    return store
