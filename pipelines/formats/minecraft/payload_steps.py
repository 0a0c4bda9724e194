"""Takes a block entity from one version of the game to another, where that can be done safely.

Its bytes are copied if no upgrade step for it lies between the two. Plain item stacks and the lines
of signs are translated upwards. Nothing else is.
"""

import dataclasses
import functools
from collections.abc import Iterator

from pipelines.formats.minecraft import signs, stacks, versions
from pipelines.formats.minecraft.nbt import Tag
from pipelines.formats.minecraft.outline import COMPOUND, LIST
from pipelines.formats.minecraft.payloads import MinecraftPayload
from pipelines.formats.minecraft.upgrades import STEPS
from pipelines.formats.minecraft.versions import Crossing, UntranslatableError

_NAMING_TYPES = ("decorated_pot", "jigsaw")  # they name items or a block, which may be renamed
_LOCK_STEPS, _LOOT_TABLE_STEP = (4068, 4176), 1914
_STEPS_BY_TYPE: dict[str, tuple[int, ...]] = {
    **dict.fromkeys(("chest", "trapped_chest"), (1624,)),
    **dict.fromkeys(("furnace", "blast_furnace", "smoker"), (2501, 4181)),
    **dict.fromkeys(("sculk_sensor", "sculk_shrieker"), (3084,)),
    "banner": (1953, 3818, 3825, 4054),
    "skull": (2514, 3820),
    "conduit": (2514,),
    "beacon": (3568,),
    "jukebox": (3945,),
    "decorated_pot": (3448, 4996),
    "brushable_block": (3438, 3833),
    "end_gateway": (3813,),
    "bed": (versions.BEDS_WITHOUT_ENTITY,),
    "jigsaw": (2518,),
    "piston": (*(step.version for step in STEPS), 5006),
    "beehive": (3813, 3818),
    "mob_spawner": (2831,),
    "trial_spawner": (3825, 4061),
}
_MOB_LISTS = ("Bees", "bees", "SpawnData", "SpawnPotentials", "spawn_data", "spawn_potentials")
_TEXTS = ("CustomName", "custom_name", "LastOutput")


@functools.lru_cache(maxsize=1 << 12)
def at_version(payload: MinecraftPayload, version: int) -> MinecraftPayload | None:
    """Returns a payload in the form of another version, or None for an empty one that has none.

    Raises:
        UntranslatableError: If it holds something, and cannot be taken there.
    """
    if payload.version == version:
        return payload
    try:
        encoded = _translate(payload, Crossing(payload.version, version))
    except UntranslatableError:
        if payload.is_empty():
            return None
        raise
    return dataclasses.replace(payload, version=version, encoded=encoded)


def _translate(payload: MinecraftPayload, crossing: Crossing) -> bytes:
    root = payload.tags()
    if payload.version < versions.PALETTES and (not payload.is_modded or stacks.has_any(root)):
        raise UntranslatableError("it is from before 1.13")
    if not payload.is_modded:
        if crossing.old != crossing.new and _holds_mobs(root):
            raise UntranslatableError(f"it holds mobs of DataVersion {crossing.old}")
        crossing.refuse(_untranslated_steps(payload.type, root))
    if payload.type in _NAMING_TYPES:
        stacks.refuse_renamed(payload.encoded, crossing)
    encoded = stacks.translate(root, crossing)
    return signs.translate(encoded, crossing) if payload.type in signs.TYPES else encoded


def _untranslated_steps(kind: str, root: Tag) -> Iterator[int]:
    yield from _STEPS_BY_TYPE.get(kind, ())
    if root.children.keys() & _TEXTS:
        yield from versions.TEXT_STEPS
    if any(
        root.children[name].holds_anything() for name in root.children.keys() & {"Lock", "lock"}
    ):
        yield from _LOCK_STEPS
    if "LootTable" in root.children:
        yield _LOOT_TABLE_STEP


def _holds_mobs(root: Tag) -> bool:
    """Mobs have too many steps to list, so one is taken to lie between any two versions."""
    holders = (tag for tag in root.descendants() if tag.kind == COMPOUND)
    lists = (tag.children[name] for tag in holders for name in tag.children.keys() & _MOB_LISTS)
    within = (tag for each in lists if each.kind in (LIST, COMPOUND) for tag in each.descendants())
    return any(tag.kind == COMPOUND and "id" in tag.children for tag in within)
