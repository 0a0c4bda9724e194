"""Reads meshes with trimesh, and guards against what that would lose without a word."""

from __future__ import annotations

import importlib.util
import io
import re
import urllib.parse
from pathlib import Path
from typing import TYPE_CHECKING, NamedTuple

import numpy as np
from numpy.typing import NDArray

from pipelines.formats.opening import Location, existing
from pipelines.scenes.frame import Floats
from pipelines.scenes.polygons import with_concave_faces_cut_anew
from pipelines.support.errors import FormatError
from pipelines.support.extras import reading_with, scenes_library

if TYPE_CHECKING:
    import trimesh

_GLTF_SUFFIXES = (".glb", ".gltf")


class MeshData(NamedTuple):
    vertices: Floats
    faces: NDArray[np.int64]
    up: str = "z"


def read_mesh(location: Location) -> MeshData:
    """Returns all of a file's triangles, where its nodes put them."""
    trimesh, path = scenes_library("trimesh"), existing(location)
    suffix = path.suffix.lower()
    with reading_with("trimesh", path):
        content = path.read_bytes().removeprefix(b"\xef\xbb\xbf")
        if suffix in _GLTF_SUFFIXES:
            _refuse_unread_gltf(content)
        prepare = {".obj": _plain_obj, ".stl": _unpadded_stl, ".ply": _exact_ply}.get(suffix, bytes)
        loaded = trimesh.load_scene(
            io.BytesIO(prepare(content)),
            file_type=suffix[1:],
            resolver=_FilesBeside(path),
            process=False,
            skip_materials=True,
        )
        for part in loaded.geometry.values():
            _refuse_short_ply(part)
        mesh = flattened(loaded)
        if suffix in _GLTF_SUFFIXES:
            return mesh._replace(up="y")
        return mesh._replace(faces=with_concave_faces_cut_anew(mesh.vertices, mesh.faces))


def flattened(loaded: trimesh.Geometry) -> MeshData:
    """Joins the parts of a mesh, a point cloud or a whole scene of trimesh's."""
    scene = loaded if hasattr(loaded, "graph") else scenes_library("trimesh").Scene(loaded)
    vertices, faces, count = [np.zeros((0, 3))], [np.zeros((0, 3), np.int64)], 0
    for matrix, name in map(scene.graph.get, scene.graph.nodes_geometry):
        part = scene.geometry[name]
        if np.shape(part.vertices)[1:] == (3,):
            vertices.append(np.asarray(part.vertices) @ matrix[:3, :3].T + matrix[:3, 3])
            own = np.reshape(getattr(part, "faces", faces[0]), (-1, 3)) + count
            faces.append(own[:, ::-1] if np.linalg.det(matrix) < 0 else own)  # a mirror turns them
            count += len(part.vertices)
    return MeshData(np.concatenate(vertices), np.concatenate(faces))


class _FilesBeside:
    """Gives trimesh the files that a glTF file names, whose names are quoted as in a URL."""

    def __init__(self, path: Path) -> None:
        self._resolver = scenes_library("trimesh").resolvers.FilePathResolver(path)

    def get(self, name: str) -> bytes:
        try:
            return self._resolver.get(urllib.parse.unquote(name))
        except FileNotFoundError:
            raise FormatError(f"it needs the file {name}, which is not beside it") from None

    __getitem__ = get


def _plain_obj(content: bytes) -> bytes:
    """Keeps just the vertices and faces, with single spaces and with indices that count from 1."""
    text = re.sub(rb"\\\r?\n", b" ", re.sub(rb"#[^\r\n]*|/\S*", b"", content))
    lines, vertices = [], 0
    for words in map(bytes.split, text.splitlines()):
        if words[:1] == [b"v"]:
            lines.append(b" ".join(words[:4]))
            vertices += 1
        elif words[:1] == [b"f"]:
            if b"-" in b"".join(words):
                indices = (int(word) for word in words[1:])
                words[1:] = (b"%d" % (n + (vertices + 1) * (n < 0)) for n in indices)
            lines.append(b" ".join(words))
    return b"\n".join([*lines, b""])


def _unpadded_stl(content: bytes) -> bytes:
    """Drops what follows a binary file's triangles. A text's count would lie far beyond its end."""
    count = int.from_bytes(content[80:84], "little")
    return content[: 84 + 50 * count] if count else content


def _exact_ply(content: bytes) -> bytes:
    """Declares a text file's numbers doubles, since trimesh would round their digits to float32."""
    end = content.find(b"end_header")
    if not re.search(rb"format\s+ascii", header := content[:end]):
        return content
    return re.sub(rb"property\s+float(32)?\b", b"property double", header) + content[end:]


def _refuse_unread_gltf(content: bytes) -> None:
    if b"KHR_draco_mesh_compression" in content and not importlib.util.find_spec("DracoPy"):
        raise FormatError("it is compressed with Draco; install DracoPy, or export it without")
    if b"_meshopt_compression" in content:
        raise FormatError("it is compressed with meshopt; export it without")
    if re.search(rb'"mode"\s*:\s*6\b', content):
        raise FormatError("it has fans of triangles, which trimesh skips; export plain triangles")


def _refuse_short_ply(part: trimesh.Geometry) -> None:
    for name, element in part.metadata.get("_ply_raw", {}).items():
        columns = element.get("data", ())
        rows = len(next(iter(columns.values())) if isinstance(columns, dict) else columns)
        if rows < element["length"]:
            wanted = f"{element['length']:,} rows of {name}"
            raise FormatError(f"it is cut short: it has {rows:,} of its {wanted}")
