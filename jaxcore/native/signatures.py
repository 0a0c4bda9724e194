"""Turns a kernel's named arguments into the buffers, settings and results that it declares."""

import functools
import operator
from collections.abc import Callable, Mapping, Sequence
from types import SimpleNamespace
from typing import NamedTuple, TypeAlias

import numpy as np

from jaxcore.arrays import AnyArray
from jaxcore.native.declarations import Field, declaration_of

Arguments: TypeAlias = Mapping[str, object]
Shape: TypeAlias = tuple[int, ...]
Settings: TypeAlias = tuple[tuple[int, ...], ...]  # the numbers of each
Reader: TypeAlias = Callable[[object], tuple[AnyArray, ...]]

_FORMS_KEPT = 64  # for each kernel; small calls repeat a few shapes, and only they would notice


class Form(NamedTuple):
    """The shape and the number type of a result."""

    shape: Shape
    dtype: str


def reader_of(paths: Sequence[str]) -> Reader:
    """Returns a function that reads some dotted attributes. The path "" is the object itself."""
    if len(paths) > 1:
        return operator.attrgetter(*paths)
    if not paths:
        return lambda whole: ()
    read = operator.attrgetter(paths[0]) if paths[0] else lambda whole: whole
    return lambda whole: (read(whole),)


class Split(NamedTuple):
    """Reads the operands that come before one argument's, that argument's own, and the rest."""

    before: Reader
    own: Reader
    after: Reader


class Signature:
    """One kernel's declaration, prepared so that a call takes little time.

    Attributes:
        aliases: For each operand that is changed in place, the place of its result.
    """

    def __init__(self, name: str) -> None:
        self.declaration = declaration = declaration_of(name)
        self._read_operands = reader_of([field.path for field in declaration.operands])
        self._read_settings = reader_of([field.path for field in declaration.settings])
        self._setting_names = [field.path.split(".")[-1] for field in declaration.settings]
        self._kept_forms = functools.lru_cache(_FORMS_KEPT)(
            functools.partial(self._work_out_forms, declaration.results)
        )
        operands, results = (
            [field.path for field in fields]
            for fields in (declaration.operands, declaration.results)
        )
        self.aliases = {operands.index(name): results.index(name) for name in declaration.in_place}
        self.split_at = functools.cache(self._split_at)

    def operands(self, arguments: Arguments) -> tuple[AnyArray, ...]:
        return self._read_operands(SimpleNamespace(**arguments))

    def settings(self, arguments: Arguments) -> tuple[int, ...]:
        """Returns the settings as one flat row of numbers."""
        return sum(self._settings_of(SimpleNamespace(**arguments)), ())

    def forms(self, arguments: Arguments) -> list[Form]:
        """Returns the results' shapes and types."""
        named = SimpleNamespace(**arguments)
        shapes = tuple([operand.shape for operand in self._read_operands(named)])
        return self._kept_forms(self._settings_of(named), shapes)

    def scratch(self, arguments: Arguments) -> list[Form]:
        """Returns the shapes and types of the CUDA twin's working memory."""
        named = SimpleNamespace(**arguments)
        shapes = tuple(operand.shape for operand in self._read_operands(named))
        return self._work_out_forms(self.declaration.scratch, self._settings_of(named), shapes)

    def check(self, arguments: Arguments) -> None:
        """Raises an error that names the first operand whose type or shape is not as declared."""
        lengths = self._named(self._settings_of(SimpleNamespace(**arguments)))
        for field, operand in zip(self.declaration.operands, self.operands(arguments), strict=True):
            if operand.dtype != np.dtype(field.type) or not _fits(operand.shape, field, lengths):
                raise ValueError(
                    f"the voxjax kernel expected {field.path} of {self.declaration.name} to be "
                    f"{field.type}[{' '.join(field.axes or ())}], "
                    f"not {operand.dtype}{list(operand.shape)}"
                )

    def _split_at(self, argument: str) -> Split:
        paths = [field.path for field in self.declaration.operands]
        own = [place for place, path in enumerate(paths) if path.partition(".")[0] == argument]
        return Split(
            before=reader_of(paths[: own[0]]),
            own=reader_of([paths[place].partition(".")[2] for place in own]),
            after=reader_of(paths[own[-1] + 1 :]),
        )

    def _work_out_forms(
        self, fields: Sequence[Field], settings: Settings, shapes: tuple[Shape, ...]
    ) -> list[Form]:
        lengths = self._named(settings)
        for axis, places in self._places_of_result_axes.items():
            found = {shapes[operand][place] for operand, place in places}
            lengths[axis] = (max(found - {1}, default=1),)
        return [Form(_shape_of(field, lengths), field.type) for field in fields]

    def _named(self, settings: Settings) -> dict[str, Shape]:
        return dict(zip(self._setting_names, settings, strict=True))

    def _settings_of(self, named: SimpleNamespace) -> Settings:
        values = self._read_settings(named)
        return tuple([value if isinstance(value, tuple) else (int(value),) for value in values])

    @functools.cached_property
    def _places_of_result_axes(self) -> dict[str, list[tuple[int, int]]]:
        """Lists, for each axis that results take from operands, its (operand, place) pairs."""
        made = self.declaration.results + self.declaration.scratch
        wanted = {_name_of(axis) for field in made for axis in field.axes or ()}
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
