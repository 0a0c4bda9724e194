import sys

import pytest

from pipelines import relight_world
from tests.reference.saves import files_in

# A shell's background job ignores Ctrl-C, and so would the commands that its tests start.
AS_IN_A_TERMINAL = "import signal; signal.signal(signal.SIGINT, signal.default_int_handler)"
COMMAND = [sys.executable, "-c", f"{AS_IN_A_TERMINAL}; from pipelines.cli.app import main; main()"]


@pytest.fixture
def out(tmp_path):
    return tmp_path / "out"


@pytest.fixture(scope="session")
def relit_files(minecraft_world, tmp_path_factory):
    """What an undisturbed job makes of the Minecraft world."""
    folder = tmp_path_factory.mktemp("relit")
    relight_world(minecraft_world, folder)
    return files_in(folder)
