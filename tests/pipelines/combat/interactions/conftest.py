import pytest

from pipelines import Arena, InteractionAssets
from tests.builders.packs import root, step, write_pack


@pytest.fixture
def fighter_with(tmp_path):
    """Returns a fighter at the origin of a new arena, whose Primary runs the given steps."""

    def spawn(*primary, steps=None, buttons=None, types=None, seed=None, **options):
        roots = {"Primary": root(*primary, RequireNewClick=True)} | (buttons or {})
        pack = write_pack(tmp_path, steps=steps or {}, items={"Tool": {"Interactions": roots}})
        arena = Arena(None, InteractionAssets(pack, types), seed=seed)
        return arena.spawn((0, 0, 0), item="Tool", **options)

    return spawn


@pytest.fixture
def simulated(tmp_path):
    """Returns a fighter like `fighter_with`, in an arena that simulates, with more assets."""

    def spawn(*primary, item=None, items=None, world=None, **assets):
        tool = {"Interactions": {"Primary": root(*primary or [step()], RequireNewClick=True)}}
        pack = write_pack(tmp_path, items={"Tool": tool | (item or {}), **(items or {})}, **assets)
        return Arena(world, InteractionAssets(pack)).spawn((0, 0, 0), item="Tool")

    return spawn
