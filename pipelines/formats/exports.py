"""Writes a build in the format that a file's name asks for."""

from collections.abc import Callable
from pathlib import Path
from typing import BinaryIO

from pipelines.formats.build import Build
from pipelines.formats.hytale.prefab_writer import write_prefab
from pipelines.formats.losses import Losses
from pipelines.formats.mesh_writer import MESH_ENDINGS
from pipelines.formats.minecraft.schematic_writer import write_schematic
from pipelines.formats.vox.writer import write_vox
from pipelines.support.files import check_destination, replacing

_WRITERS: dict[str, Callable[[BinaryIO, Build, Losses], None]] = {
    ".schem": write_schematic,
    ".prefab.json": write_prefab,
    ".vox": write_vox,
}


def export(path: Path, take_build: Callable[[], Build], allow_loss: bool, stacklevel: int) -> Build:
    """Checks the destination before it asks for the build, which may take long."""
    name = path.name.lower()
    write = next((writer for ending, writer in _WRITERS.items() if name.endswith(ending)), None)
    if write is None:
        endings = ", ".join([*_WRITERS, *MESH_ENDINGS])
        raise ValueError(f"{path}: a build's name must end in one of {endings}")
    check_destination(path, (path.suffix.lower(),))
    build, losses = take_build(), Losses()
    try:
        with replacing(path) as file:
            write(file, build, losses)
            losses.check(allow_loss)
    except ValueError as error:
        raise ValueError(f"{path}: {error}") from None
    losses.warn(stacklevel + 1)
    return build
