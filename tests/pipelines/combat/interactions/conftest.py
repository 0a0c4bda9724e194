import pytest

from pipelines import Arena, InteractionAssets
from tests.builders.packs import root, write_pack


@pytest.fixture
def fighter_with(tmp_path):
    """Returns a fighter at the origin of a new arena, whose Primary runs the given steps."""

    def spawn(*primary, steps=None, buttons=None, types=None, seed=None, **options):
        roots = {"Primary": root(*primary, RequireNewClick=True)} | (buttons or {})
        pack = write_pack(tmp_path, steps=steps or {}, items={"Tool": {"Interactions": roots}})
        arena = Arena(None, InteractionAssets(pack, types), seed=seed)
        return arena.spawn((0, 0, 0), item="Tool", **options)

    return spawn
