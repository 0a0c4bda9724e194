"""`voxjax convert`."""

from pathlib import Path
from typing import Annotated

import typer

from pipelines.cli import common, scenes
from pipelines.cli.terminal import progress_bar, report
from pipelines.formats.mesh_writer import is_mesh_name
from pipelines.formats.opening import is_named_as_a_file
from pipelines.formats.refusals import SCENE_SUFFIXES
from pipelines.formats.source import LEFT_OUT
from pipelines.formats.zarr.header import read_header
from pipelines.saves.convert import convert_to_build, convert_world
from pipelines.scenes.scene import Scene
from pipelines.voxels.contents import warn_of_unknown
from pipelines.world.world import World


def convert(
    path: common.WorldArgument,
    out: Annotated[Path, typer.Option(metavar="DEST", help="A store's folder, or a build's file.")],
    blocks: common.BlocksOption = None,
    box: common.BoxOption = None,
    skip_damaged: common.SkipDamagedOption = False,
    allow_loss: Annotated[
        bool, typer.Option("--allow-loss", help="Leave out contents that a build cannot carry.")
    ] = False,
    voxel_size: scenes.VoxelSizeOption = None,
    up: scenes.UpOption = None,
    as_json: common.JsonOption = False,
) -> None:
    """Import a world into a zarr store, or export it as a .schem, .prefab.json, .vox, .glb or .ply.

    Exits with 3 if damaged chunks were left out.
    """
    out, within = out.expanduser(), common.box_of(box)
    scene = scenes.open_scene(path, voxel_size, up, out, blocks=blocks, box=box)
    if scene or is_mesh_name(out):
        _write_from_memory(scene or common.open_world(path, blocks, box, skip_damaged), out)
        report({"out": str(out)}, {"written to": out}, as_json)
        return
    with progress_bar("Converting") as progress:
        if is_named_as_a_file(out):
            build = convert_to_build(
                path,
                out,
                blocks,
                within,
                skip_damaged=skip_damaged,
                allow_loss=allow_loss,
                progress=progress,
            )
            unknown, warned, bounds = (
                build.source.count_unknown(),
                [*build.source.warnings],
                build.box,
            )
            counts = {"states": len(build.blocks) + 1}
        else:
            unknown, warned = convert_world(
                path, out, blocks, within, skip_damaged=skip_damaged, progress=progress
            )
            header = read_header(out)
            bounds = header.bounds
            counts = {"states": len(header.blocks), "shards": len(header.shards)}
    warn_of_unknown(unknown, stacklevel=1)
    shards = f" in {counts['shards']:,} shards" if "shards" in counts else ""
    lines = {
        "bounds": " to ".join(map(str, bounds)),
        "content": f"{counts['states']:,} block states{shards}",
        "written to": out,
    }
    report({"out": str(out), "bounds": bounds, **counts}, lines, as_json)
    raise typer.Exit(common.DAMAGE if any(each.endswith(LEFT_OUT) for each in warned) else 0)


def _write_from_memory(subject: Scene | World, out: Path) -> None:
    """Writes a world or a scene. Only a mesh or a raster keeps a scene's coordinates."""
    if isinstance(subject, World) or out.suffix.lower() in SCENE_SUFFIXES:
        subject.export(out)
    elif is_named_as_a_file(out):
        subject.world.export(out)
    else:
        subject.world.save(out)
