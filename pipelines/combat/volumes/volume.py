"""A trigger volume, and its shape."""

from __future__ import annotations

import dataclasses
import math
from collections.abc import Collection, Iterable
from typing import Any, Self, cast

from pipelines.formats.trees import choice, field, number, refuse_misspelt, strings, vector
from pipelines.support.errors import FormatError, reading

Point = tuple[float, float, float]

ROUND_AXES = {"box": (0, 0, 0), "sphere": (1, 1, 1), "cylinder": (1, 0, 1)}

_ENTITY_KINDS = ("Player", "Npc", "ItemDrop", "Projectile")
_LARGEST = 1e300  # so that sums stay finite
_ORIGIN = (0.0, 0.0, 0.0)
_COOLDOWN_MODES = ("PER_ENTITY", "TOTAL")


@dataclasses.dataclass(frozen=True)
class VolumeShape:
    """A box, or the sphere or upright cylinder that fills it. Make one with a class method."""

    kind: str
    low: Point
    high: Point

    @classmethod
    def box(cls, corner: Iterable[float], opposite: Iterable[float]) -> Self:
        """Makes a box along the axes.

        Args:
            corner: Iterable[float] of its corners.
            opposite: The corner opposite.

        Returns:
            The shape.
        """
        ends = zip(as_point(corner, "corner"), as_point(opposite, "corner"), strict=True)
        low, high = zip(*map(sorted, ends), strict=True)
        return cls("box", low, high)

    @classmethod
    def sphere(cls, radius: float, centre: Iterable[float] = _ORIGIN) -> Self:
        """Makes a sphere.

        Args:
            radius: In blocks.
            centre: Relative to the volume's position.

        Returns:
            The shape.
        """
        (x, y, z), r = as_point(centre, "centre"), _length(radius, "radius")
        return cls("sphere", (x - r, y - r, z - r), (x + r, y + r, z + r))

    @classmethod
    def cylinder(cls, radius: float, height: float, base: Iterable[float] = _ORIGIN) -> Self:
        """Makes an upright cylinder.

        Args:
            radius: In blocks.
            height: In blocks.
            base: The middle of its bottom, relative to the volume's position.

        Returns:
            The shape.
        """
        (x, y, z), r = as_point(base, "base"), _length(radius, "radius")
        return cls("cylinder", (x - r, y, z - r), (x + r, y + _length(height, "height"), z + r))

    def turned(self, yaw: float) -> Self:
        """Turns the shape about the vertical, as pasting a prefab does.

        Args:
            yaw: In radians, from x towards z.

        Returns:
            The turned shape. A box becomes the bounds of its corners.
        """
        if self.kind == "sphere":
            return self
        (x0, y0, z0), (x1, y1, z1), cos, sin = self.low, self.high, math.cos(yaw), math.sin(yaw)
        x, z, across, deep = (x0 + x1) / 2, (z0 + z1) / 2, (x1 - x0) / 2, (z1 - z0) / 2
        x, z = x * cos - z * sin, x * sin + z * cos
        if self.kind == "box":
            cos, sin = abs(cos), abs(sin)
            across, deep = across * cos + deep * sin, across * sin + deep * cos
        return type(self)(self.kind, (x - across, y0, z - deep), (x + across, y1, z + deep))


_KEYS = ("Position", "Shape", "Enabled", "TargetTypes", "Cooldown", "CooldownMode", "KeepLoaded")
_SHAPE_KEYS = ("Type", "Min", "Max", "Radius", "Center", "Height")


@dataclasses.dataclass(frozen=True)
class Volume:
    """A region that raises events. It is immutable: an edit is a new one with the same id.

    Attributes:
        id: Its name within an index.
        position: To which the shape is relative.
        shape: Its boundary counts as inside. With None, it holds nothing.
        enabled: Whether it is indexed.
        target_types: Which of `Player`, `Npc`, `ItemDrop` and `Projectile` it notices.
        cooldown: The seconds after an activation in which there is no other.
        cooldown_mode: `"PER_ENTITY"`, or `"TOTAL"` for one timer that all share.
        keep_loaded: Whether it works while the chunk of its position is not loaded.
    """

    id: str
    position: Point
    shape: VolumeShape | None
    enabled: bool = True
    target_types: Collection[str] = ("Player",)
    cooldown: float = 0.0
    cooldown_mode: str = "PER_ENTITY"
    keep_loaded: bool = False

    def __post_init__(self) -> None:
        types = self.target_types
        object.__setattr__(self, "target_types", (types,) if isinstance(types, str) else (*types,))
        try:
            object.__setattr__(self, "position", as_point(self.position, "position"))
            _length(self.cooldown, "cooldown")
            if not (self.shape is None or isinstance(self.shape, VolumeShape)):
                raise ValueError(f"shape must be a VolumeShape, not {self.shape!r}")
            check_kinds(self.target_types)
            if self.cooldown_mode not in _COOLDOWN_MODES:
                raise ValueError(f"the cooldown mode {self.cooldown_mode!r} is not known")
        except ValueError as error:
            raise ValueError(f"volume {self.id}: {error}") from None

    @classmethod
    def from_json(cls, volume_id: str, tree: dict[str, Any]) -> Self:
        """Reads the Hytale server's keys from parsed JSON. Those of game content are ignored.

        Args:
            volume_id: Its name within an index.
            tree: The parsed JSON.

        Returns:
            The volume.
        """
        with reading(f"volume {volume_id}"):
            refuse_misspelt(tree, _KEYS)
            fields = (
                _point_of(tree, "Position"),
                _shape_of(field(tree, "Shape", dict)),
                field(tree, "Enabled", bool, True),
                strings(field(tree, "TargetTypes", list, ["Player"]), "TargetTypes"),
                number(tree, "Cooldown", 0),
                choice(tree, "CooldownMode", _COOLDOWN_MODES),
                field(tree, "KeepLoaded", bool, False),
            )
        return cls(volume_id, *fields)

    def moved_to(self, position: Iterable[float]) -> Self:
        """Makes a copy at another position.

        Args:
            position: Three numbers.

        Returns:
            The copy, with the same id.
        """
        return dataclasses.replace(self, position=cast(Point, position))


def check_kinds(kinds: Collection[str]) -> None:
    if unknown := set(kinds).difference(_ENTITY_KINDS):
        raise ValueError(f"an entity is one of {', '.join(_ENTITY_KINDS)}, not {unknown.pop()!r}")


def as_point(given: Iterable[float], what: str) -> Point:
    try:
        x, y, z = map(float, given)
    except (TypeError, ValueError):
        x = y = z = math.nan
    if not abs(x) + abs(y) + abs(z) < _LARGEST:
        raise ValueError(f"a {what} must be three finite numbers, not {given!r}")
    return x, y, z


def _length(given: float, what: str) -> float:
    if not 0 <= given < _LARGEST:
        raise ValueError(f"a {what} must be finite and 0 or more, not {given!r}")
    return float(given)


def _point_of(tree: dict[str, Any], key: str) -> Point:
    with reading(key):
        refuse_misspelt(tree.get(key), ("X", "Y", "Z"))
    return vector(tree, key)


def _shape_of(tree: dict[str, Any]) -> VolumeShape | None:
    refuse_misspelt(tree, _SHAPE_KEYS)
    kind = field(tree, "Type", str)
    if kind == "Box":
        if tree.get("Min") is not None and tree.get("Max") is not None:
            return VolumeShape.box(_point_of(tree, "Min"), _point_of(tree, "Max"))
        if others := [key for key in tree if key not in _SHAPE_KEYS and not key.startswith("$")]:
            raise FormatError(f"a box has the corners Min and Max, and no {others[0]}")
        return None
    radius, centre = number(tree, "Radius", 0, least=0), _point_of(tree, "Center")
    if kind == "Sphere":
        return VolumeShape.sphere(radius, centre)
    if kind == "Cylinder":
        return VolumeShape.cylinder(radius, number(tree, "Height", 0, least=0), centre)
    raise FormatError(f"Type must be Box, Sphere or Cylinder, not {kind!r}")
