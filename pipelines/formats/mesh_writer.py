"""Writes coloured quads as glTF or PLY, with no loss of precision far from 0."""

from collections.abc import Callable
from pathlib import Path
from typing import BinaryIO

import numpy as np

from jaxcore.shading import to_linear
from pipelines.support.extras import scenes_library
from pipelines.support.files import check_destination, replacing
from pipelines.voxels.faces import Quads

MESH_ENDINGS = (".glb", ".gltf", ".ply")

_TWO_TRIANGLES = np.array([(0, 1, 2), (0, 2, 3)])
_PLY_VERTEX = np.dtype([("place", "<f8", 3), ("colour", "u1", 3)])
_PLY_FACE = np.dtype([("count", "u1"), ("corners", "<u4", 3)])


def is_mesh_name(path: Path) -> bool:
    return path.suffix.lower() in MESH_ENDINGS


def write_mesh(path: Path, take_quads: Callable[[], Quads]) -> None:
    """Writes quads as a mesh. It checks the destination first, since they may take long."""
    check_destination(path, MESH_ENDINGS)
    if path.suffix.lower() != ".ply":
        scenes_library("trimesh")
    quads = take_quads()
    if len(quads.corners) == 0:
        raise ValueError(f"{path}: there is nothing to export: no block in the box can be seen")
    faces = (4 * np.arange(len(quads.corners))[:, None, None] + _TWO_TRIANGLES).reshape(-1, 3)
    vertices, colours = quads.corners.reshape(-1, 3), quads.colours.repeat(4, axis=0)
    with replacing(path) as file:
        if path.suffix.lower() == ".ply":
            _write_ply(file, vertices, colours, faces)
        else:
            is_binary = path.suffix.lower() == ".glb"
            file.write(_encode_gltf(vertices, colours, faces, is_binary))


def _write_ply(
    file: BinaryIO, vertices: np.ndarray, colours: np.ndarray, faces: np.ndarray
) -> None:
    """Writes a binary PLY file with doubles, which trimesh does not."""
    header = [
        *("ply", "format binary_little_endian 1.0", f"element vertex {len(vertices)}"),
        *(f"property double {axis}" for axis in "xyz"),
        *(f"property uchar {channel}" for channel in ("red", "green", "blue")),
        *(f"element face {len(faces)}", "property list uchar uint vertex_indices", "end_header\n"),
    ]
    file.write("\n".join(header).encode())
    file.write(np.rec.fromarrays([vertices, colours], _PLY_VERTEX).tobytes())
    file.write(np.rec.fromarrays([np.full(len(faces), 3), faces], _PLY_FACE).tobytes())


def _encode_gltf(
    vertices: np.ndarray, colours: np.ndarray, faces: np.ndarray, is_binary: bool
) -> bytes:
    """Encodes linear colours and float32 vertices, which a node's translation puts in place."""
    trimesh, origin = scenes_library("trimesh"), vertices.min(axis=0)
    linear = np.rint(255 * np.asarray(to_linear(colours))).astype(np.uint8)
    scene = trimesh.Scene()
    mesh = trimesh.Trimesh(vertices - origin, faces, vertex_colors=linear, process=False)
    scene.add_geometry(
        mesh, geom_name="blocks", transform=trimesh.transformations.translation_matrix(origin)
    )
    if is_binary:
        return trimesh.exchange.gltf.export_glb(scene)
    return trimesh.exchange.gltf.export_gltf(scene, embed_buffers=True)["model.gltf"]
