"""One row of a world's table: a block in one state."""

from __future__ import annotations

import dataclasses
from collections.abc import Mapping
from typing import cast

from jaxcore import Opacity
from pipelines.voxels.shape import FULL, ROTATIONS, Shape

Triple = tuple[int, int, int]
ShapeBox = tuple[int, int, int, int, int, int]

AIR_NAMES = frozenset({"air", "cave_air", "void_air", "empty"})
VOID_NAME = "structure_void"  # Minecraft's block that tells a paste to leave a cell as it is

_OPACITIES = tuple(Opacity)
_BY_LIGHT = cast(Opacity, None)  # stands for the default, which depends on the light


@dataclasses.dataclass(frozen=True)
class Block:
    """A state that a cell can be in: a block together with its fluid, rotation and filler offset.

    Attributes:
        name: The block's name, without a `minecraft:` prefix or properties.
        opacity: How it treats light. By default it is solid, or transparent if it emits light.
        light: The red, green and blue levels that it and its fluid emit, each 0 to 15.
        colour: Red, green and blue from 0 to 255 for pictures, or None to go by the name.
        fluid: The name of the fluid in the cell, if any.
        empty: Whether the cell holds no block: it is air, or a fluid alone.
        shape: Its outline: what rays meet, and movers too unless it has a `collider`.
        collides: Whether it stops players, points and grenades at all. Grass stops only rays.
        rotation: Turns the shape: Hytale's `roll * 16 + pitch * 4 + yaw`, in quarter turns.
        filler: In a block of several cells, the offset from its base cell to this one. This cell
            has what the shape's parts reach of it.
        properties: Minecraft's state properties, such as `{"type": "top"}`.
        occlusion: Boxes `(x0, y0, z0, x1, y1, z1)` in sixteenths of a cell. Light cannot pass
            between two cells whose boxes together cover the face that they share.
        collider: What movers and rays with `stops="colliders"` meet in place of `shape`. Movers
            meet it up to a cell beyond its own, as a fence stands 1.5 high.
        is_corner: Whether its mirror image is itself a quarter turn on, as for a Hytale block
            whose `FlipType` is `Orthogonal`.
    """

    name: str
    opacity: Opacity = _BY_LIGHT
    light: Triple = (0, 0, 0)
    _: dataclasses.KW_ONLY
    colour: Triple | None = None
    fluid: str | None = None
    empty: bool = False
    shape: Shape = FULL
    collides: bool = True
    rotation: int = 0
    filler: Triple = (0, 0, 0)
    properties: Mapping[str, str] = dataclasses.field(default_factory=dict, hash=False)
    occlusion: tuple[ShapeBox, ...] = ()
    collider: Shape | None = None
    is_corner: bool = False

    def __post_init__(self) -> None:
        self._replace("light", self._checked("light", self.light, 3, 15))
        if self.opacity is _BY_LIGHT:
            self._replace("opacity", Opacity.TRANSPARENT if any(self.light) else Opacity.SOLID)
        if self.opacity not in _OPACITIES:
            raise ValueError(f"block {self.name}: opacity must be an Opacity, not {self.opacity!r}")
        self._replace("opacity", _OPACITIES[int(self.opacity)])
        if self.colour is not None:
            self._replace("colour", self._checked("colour", self.colour, 3, 255))
        boxes = [self._checked("an occlusion box", box, 6, 16) for box in self.occlusion]
        self._replace("occlusion", tuple(boxes))
        if self.shape is not FULL or self.collider is not None:
            self._check_shape()

    def __repr__(self) -> str:
        """Shows the fields that differ from those of a plain cube, and a lamp's opacity."""
        plain = vars(Block(self.name)) | ({"opacity": None} if any(self.light) else {})
        shown = {name: repr(value) for name, value in vars(self).items() if value != plain[name]}
        if "opacity" in shown:
            shown["opacity"] = f"Opacity.{self.opacity.name}"
        return f"Block({', '.join([repr(self.name), *map('='.join, shown.items())])})"

    def __str__(self) -> str:
        properties = ",".join(f"{key}={value}" for key, value in self.properties.items())
        return f"{self.name}[{properties}]" if properties else self.name

    @property
    def is_air(self) -> bool:
        """Whether it is nothing at all: no block, no fluid and no light."""
        named_so = self.name.lower().removeprefix("minecraft:") in AIR_NAMES
        return self.fluid is None and not any(self.light) and (self.empty or named_so)

    def _check_shape(self) -> None:
        for what, shape in (("shape", self.shape), ("collider", collider_of(self))):
            if not isinstance(shape, Shape):
                raise ValueError(f"block {self.name}: {what} must be a Shape, not {shape!r}")
        if self.shape.kind == collider_of(self).kind == "full":
            return
        if self.rotation not in range(ROTATIONS):
            raise ValueError(
                f"block {self.name}: rotation must be from 0 to 63, not {self.rotation!r}"
            )
        self._replace("rotation", int(self.rotation))
        self._replace("filler", self._checked("filler", self.filler, 3, 15, least=-16))

    def _replace(self, field: str, value: object) -> None:
        object.__setattr__(self, field, value)

    def _checked(
        self, what: str, values: tuple[int, ...], count: int, most: int, least: int = 0
    ) -> tuple[int, ...]:
        allowed = range(least, most + 1)
        sized = hasattr(values, "__len__") and len(values) == count
        if not sized or not all(map(allowed.__contains__, values)):
            raise ValueError(
                f"block {self.name}: {what} needs {count} whole numbers from {least} to {most}, "
                f"not {values!r}"
            )
        return tuple(map(int, values))


def collider_of(block: Block) -> Shape:
    """Returns the shape that movers meet, if the block stops them at all."""
    return block.shape if block.collider is None else block.collider


def stops_players(block: Block) -> bool:
    return not block.empty and block.collides and collider_of(block).kind != "none"


def stops_projectiles(block: Block) -> bool:
    """Returns whether grenades, arrows and rays with `stops="colliders"` meet the block."""
    return stops_players(block) and (block.shape.stops_rays or collider_of(block).stops_rays)


AIR = Block("air", Opacity.TRANSPARENT, empty=True)
