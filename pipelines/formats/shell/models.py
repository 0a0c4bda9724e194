"""Reads the colliders in a `.babylon` model file."""

import collections
from collections.abc import Iterator
from pathlib import Path
from typing import Any

import numpy as np
from numpy.typing import NDArray

from pipelines.formats.trees import field, parse_json
from pipelines.support.errors import FormatError, reading
from pipelines.voxels.shape import Part

Matrix = NDArray[np.float64]


class Models:
    """The blocks of one file. A collider is read when it is asked for."""

    def __init__(self, path: Path) -> None:
        self._path = path
        self._children: dict[str, list[Any]] = collections.defaultdict(list)
        with reading(path):
            for mesh in field(parse_json(path.read_bytes()), "meshes", list):
                self._children[field(mesh, "parentId", str, "")].append(mesh)
            self._blocks = {field(mesh, "name", str): mesh for mesh in self._children.pop("", [])}

    def __contains__(self, name: str) -> bool:
        return name in self._blocks

    def collider(self, name: str, first_part_only: bool) -> list[Part]:
        """Returns the block's first child, and all that descend from that. There may be none."""
        block = self._blocks[name]
        with reading(self._path), reading(name):
            into_cell = _translation(np.full(3, 0.5)) @ _matrix_of(block)
            meshes = self._descend(self._children_of(block)[:1], into_cell, not first_part_only)
            return [_part_of(*found) for found in meshes if field(found[0], "indices", list, [])]

    def _children_of(self, mesh: Any) -> list[Any]:
        return self._children.get(field(mesh, "id", str, ""), [])

    def _descend(self, tops: list[Any], outer: Matrix, deep: bool) -> Iterator[tuple[Any, Matrix]]:
        pending, seen = [(mesh, outer) for mesh in tops], set()
        while pending:
            mesh, outer = pending.pop()
            if id(mesh) in seen:
                raise FormatError(f"the mesh {mesh.get('id')} has an id that is not its alone")
            seen.add(id(mesh))
            with reading(f"mesh {mesh.get('name')}"), np.errstate(all="ignore"):
                matrix = outer @ _matrix_of(mesh)
            yield mesh, matrix
            pending += [(child, matrix) for child in reversed(self._children_of(mesh)) if deep]


def _part_of(mesh: Any, matrix: Matrix) -> Part:
    with reading(f"mesh {mesh.get('name')}"):
        positions, indices = _numbers(mesh, "positions"), _numbers(mesh, "indices")
        if len(positions) % 3 or len(indices) % 3:
            raise FormatError("its positions and its indices must each come in threes")
        vertices = positions.reshape(-1, 3)
        if not np.isin(indices, np.arange(len(vertices))).all():
            raise FormatError(f"it has an index that is none of its {len(vertices)} vertices")
        triangles = vertices[indices.astype(int)].reshape(-1, 3, 3)
        try:
            return Part(vertices.min(axis=0), vertices.max(axis=0), matrix[:3].tolist(), triangles)
        except ValueError as error:
            raise FormatError(str(error)) from error


def _matrix_of(mesh: Any) -> Matrix:
    matrix = _translation(_numbers(mesh, "position", [0, 0, 0]))
    with np.errstate(all="ignore"):  # a part refuses what is not finite
        matrix[:3, :3] = _rotation_of(mesh) * _numbers(mesh, "scaling", [1, 1, 1])
    return matrix


def _translation(offset: NDArray[np.float64]) -> Matrix:
    matrix = np.eye(4)
    matrix[:3, 3] = offset
    return matrix


def _rotation_of(mesh: Any) -> Matrix:
    if mesh.get("rotationQuaternion") is None:
        halves = _numbers(mesh, "rotation", [0, 0, 0]) / 2
        about_x, about_y, about_z = map(_turn, np.diag(np.sin(halves)), np.cos(halves))
        return about_y @ about_x @ about_z
    quaternion = _numbers(mesh, "rotationQuaternion", [0, 0, 0, 1])
    return _turn(quaternion[:3], quaternion[3])


def _turn(axis: NDArray[np.float64], real: float) -> Matrix:
    """Returns the matrix of a quaternion.

    The game does not normalise a quaternion, and neither does this.
    """
    crossing = np.cross(np.eye(3), axis)
    return np.eye(3) + 2 * real * crossing + 2 * crossing @ crossing


def _numbers(mesh: Any, key: str, default: list[int] | None = None) -> NDArray[np.float64]:
    """Reads a list of numbers from a mesh.

    A default also gives the length.
    """
    values = field(mesh, key, list, default) if default else field(mesh, key, list)
    are_numbers = all(isinstance(value, int | float) and abs(value) < 1e30 for value in values)
    if not are_numbers or (default and len(values) != len(default)):
        raise FormatError(
            f"{key} must be a list of {len(default) if default else 'finite'} numbers"
        )
    return np.array(values, np.float64)
