"""Turns a kernel's named arguments into the buffers, settings and results that it declares."""

import functools
import operator
from collections.abc import Callable, Mapping, Sequence
from typing import NamedTuple, TypeAlias

import numpy as np

from jaxcore.arrays import AnyArray
from jaxcore.native.declarations import Field, declaration_of

Arguments: TypeAlias = Mapping[str, object]
Shape: TypeAlias = tuple[int, ...]


class Form(NamedTuple):
    """The shape and the number type of a result."""

    shape: Shape
    dtype: str


def reader_of(paths: Sequence[str]) -> Callable[[object], tuple[AnyArray, ...]]:
    """Returns a function that reads some dotted attributes. The path "" is the object itself."""
    if len(paths) > 1:
        return operator.attrgetter(*paths)
    reads = [operator.attrgetter(path) if path else lambda whole: whole for path in paths]
    return lambda whole: tuple(read(whole) for read in reads)


class _Named:
    """Presents arguments as attributes."""

    def __init__(self, arguments: Arguments) -> None:
        self.__dict__.update(arguments)


class Signature:
    """One kernel's declaration, prepared so that a call takes little time."""

    def __init__(self, name: str) -> None:
        self.declaration = declaration = declaration_of(name)
        self._read_operands = reader_of([field.path for field in declaration.operands])
        self._read_settings = reader_of([field.path for field in declaration.settings])
        self._setting_names = [field.path.split(".")[-1] for field in declaration.settings]

    def operands(self, arguments: Arguments) -> tuple[AnyArray, ...]:
        return self._read_operands(_Named(arguments))

    @staticmethod
    def read(paths: Sequence[str], arguments: Arguments) -> tuple[AnyArray, ...]:
        """Returns some of the operands."""
        return reader_of(paths)(_Named(arguments))

    def settings(self, arguments: Arguments) -> tuple[int, ...]:
        """Returns the settings as one flat row of numbers."""
        numbers: list[int] = []
        for value in self._named_settings(arguments).values():
            numbers += value
        return tuple(numbers)

    def forms(self, arguments: Arguments) -> list[Form]:
        """Returns the results' shapes and types."""
        operands, lengths = self.operands(arguments), self._named_settings(arguments)
        for axis, places in self._places_of_result_axes.items():
            found = {operands[operand].shape[place] for operand, place in places}
            lengths[axis] = (max(found - {1}, default=1),)
        return [Form(_shape_of(field, lengths), field.type) for field in self.declaration.results]

    def check(self, arguments: Arguments) -> None:
        """Raises an error that names the first operand whose type or shape is not as declared."""
        lengths = self._named_settings(arguments)
        for field, operand in zip(self.declaration.operands, self.operands(arguments), strict=True):
            if operand.dtype != np.dtype(field.type) or not _fits(operand.shape, field, lengths):
                raise ValueError(
                    f"the voxjax kernel expected {field.path} of {self.declaration.name} to be "
                    f"{field.type}[{' '.join(field.axes or ())}], "
                    f"not {operand.dtype}{list(operand.shape)}"
                )

    def _named_settings(self, arguments: Arguments) -> dict[str, Shape]:
        values = zip(self._setting_names, self._read_settings(_Named(arguments)), strict=True)
        return {
            name: value if isinstance(value, tuple) else (int(value),) for name, value in values
        }

    @functools.cached_property
    def _places_of_result_axes(self) -> dict[str, list[tuple[int, int]]]:
        """Lists, for each axis that results take from operands, its (operand, place) pairs."""
        wanted = {_name_of(axis) for field in self.declaration.results for axis in field.axes or ()}
        places: dict[str, list[tuple[int, int]]] = {}
        for operand, field in enumerate(self.declaration.operands):
            for place, axis in enumerate(map(_name_of, field.axes or ())):
                if axis in wanted and not axis.isdecimal() and axis not in self._setting_names:
                    places.setdefault(axis, []).append((operand, place))
        return places


def _name_of(axis: str) -> str:
    return axis.lstrip("#*").partition("&")[0]


def _shape_of(field: Field, lengths: Mapping[str, Shape]) -> Shape:
    shape: Shape = ()
    for axis in field.axes or ():
        if axis.isdecimal():
            shape += (int(axis),)
        elif "&" in axis and lengths[axis.partition("&")[2]] == (0,):
            shape += (0,)
        else:
            shape += lengths[_name_of(axis)]
    return shape


def _fits(shape: Shape, field: Field, lengths: dict[str, Shape]) -> bool:
    """Compares a shape with a field's axes, and notes in `lengths` those that are new."""
    axes = field.axes or ()
    if axes and axes[0].startswith("*"):
        return shape == _shape_of(field, lengths)
    if len(shape) != len(axes):
        return False
    for length, axis in zip(shape, axes, strict=True):
        if axis == "_" or (axis.startswith("#") and length == 1):
            continue
        known = (int(axis),) if axis.isdecimal() else lengths.setdefault(_name_of(axis), (length,))
        if known != (length,):
            return False
    return True
