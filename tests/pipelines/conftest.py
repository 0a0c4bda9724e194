import json
import shutil
from typing import NamedTuple

import numpy as np
import pytest

from pipelines.cli.app import main
from pipelines.formats.native import library
from tests.builders import saves, shell
from tests.builders.minecraft import chunk, section, write_region


class Outcome(NamedTuple):
    status: int
    out: str
    err: str

    @property
    def json(self):
        return json.loads(self.out)


@pytest.fixture
def voxjax(capsys, tmp_path, monkeypatch):
    """Runs the command in a scratch folder."""
    monkeypatch.chdir(tmp_path)

    def run(*arguments):
        with pytest.raises(SystemExit) as ending:
            main(list(map(str, arguments)))
        return Outcome(ending.value.code, *capsys.readouterr())

    return run


@pytest.fixture(scope="session")
def meadow(tmp_path_factory):
    """One chunk, never lit: grass up to y = 4, with a pond at x, z = 2 and a lamp at x, z = 8."""
    states = np.full((16, 16, 16), "air", "U20")
    states[:, :4] = "grass_block"
    states[2, 3, 2], states[8, 4, 8] = "water", "glowstone"
    folder = tmp_path_factory.mktemp("meadow")
    write_region(folder / "region", {(0, 0): chunk(0, 0, [section(0, states)], lit=False)})
    return folder


@pytest.fixture(params=["native codecs", "python codecs"])
def codecs(request, monkeypatch):
    if request.param == "python codecs":
        monkeypatch.setattr(library, "load", lambda: None)
    elif library.load() is None:
        pytest.skip("the native codecs were not built")


@pytest.fixture(scope="session")
def minecraft_world(tmp_path_factory):
    """Is shared, and so must not be changed."""
    return saves.write_minecraft_world(tmp_path_factory.mktemp("minecraft"))


@pytest.fixture(scope="session")
def hytale_world(tmp_path_factory):
    """Is shared, and so must not be changed."""
    return saves.write_hytale_world(tmp_path_factory.mktemp("hytale"))


@pytest.fixture
def own_world(minecraft_world, tmp_path):
    return shutil.copytree(minecraft_world, tmp_path / "world")


@pytest.fixture(scope="session")
def jumble(tmp_path_factory):
    """The paths of a map with every sort of shape, and of its models."""
    return shell.write(tmp_path_factory.mktemp("jumble"), shell.jumble())
