"""Gives a picture its light, and leaves the world as it is."""

from collections.abc import Callable
from typing import NamedTuple

from pipelines.lighting.calculations import is_built_in
from pipelines.lighting.relight import relight
from pipelines.lighting.stored import Validity
from pipelines.world.boxes import EVERYWHERE, Box, Key, Section
from pipelines.world.contents import Contents
from pipelines.world.pasting import clip, paste_into
from pipelines.world.store import BlockStore
from pipelines.world.world import World

BUILDS = ("vox", "schem", "litematic", "prefab")


class Lit(NamedTuple):
    """Sections of ids, and the light that belongs to them."""

    ids: Callable[[Key], Section]
    light: Callable[[Key], Section]


def own_light(world: World) -> Lit:
    return Lit(world._store.section, world._state.light_section)


def has_light(world: World) -> bool:
    stored = world.stored._validities() if world.stored else ()
    is_stored = any(validity is not Validity.NEVER_LIT for _, validity in stored)
    return is_stored or world._state.ledger.calculation is not None


def fresh_light(world: World, backend: str | None = None) -> Lit:
    """Returns the world's own light if that will do, and otherwise a new one."""
    state, is_build = world._state, world.format in BUILDS
    with state.lock:
        can_repeat = is_built_in(state.calculation)
        if state.is_current and not (is_build and can_repeat):
            return own_light(world)
        store = _in_open_air(state.contents) if is_build else state.store
        name = state.calculation.name if can_repeat else "seamless"
        return Lit(store.section, relight(store, state.table, name, backend).section)


def _in_open_air(build: Contents) -> BlockStore:
    """A build ends at its outermost blocks, so no sky would get in under its eaves."""
    store = BlockStore()
    if bounds := build.store.bounds:
        low, high = bounds.moved((-1, -1, -1)).low, bounds.moved((1, 1, 1)).high
        store.fill(Box(low, high).overlap(EVERYWHERE), 0)
        clipping = clip(build, (0, 0, 0), air=False)
        paste_into(store, clipping, clipping.blocks)
    return store
