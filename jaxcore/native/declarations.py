"""Reads the kernels' declarations from `src/kernels.toml`, and writes their C++ header.

The build runs this file as a script, before JAX is there, so it imports only the standard library.
"""

import sys
import tomllib
from collections.abc import Iterator, Mapping
from pathlib import Path
from typing import NamedTuple

_DOCUMENT = tomllib.loads((Path(__file__).parent / "src/kernels.toml").read_text("utf-8"))
_GROUPS: Mapping[str, Mapping[str, str]] = _DOCUMENT["groups"]
_CPP_TYPES = {"bool": "bool", "int": "int32_t", "float32": "float", "float64": "double"}

RECORDS: Mapping[str, list[str]] = _DOCUMENT["records"]


class Field(NamedTuple):
    """One buffer or setting."""

    path: str  # the argument's name, and then attributes
    type: str
    axes: tuple[str, ...] | None  # None for a single setting

    @classmethod
    def parse(cls, path: str, text: str) -> "Field":
        kind, bracket, axes = text.removesuffix("]").partition("[")
        return cls(path, kind, tuple(axes.split()) if bracket else None)

    @property
    def is_setting(self) -> bool:
        return self.type == "int" or self.axes is None


class Declaration(NamedTuple):
    """A kernel's fields, in the order in which they cross to C++."""

    name: str
    operands: tuple[Field, ...]
    settings: tuple[Field, ...]
    results: tuple[Field, ...]
    scratch: tuple[Field, ...]  # of the CUDA twin; it crosses as further results
    twins: tuple[str, ...]
    in_place: tuple[str, ...]


def declaration_of(name: str) -> Declaration:
    entry = _DOCUMENT["kernels"][name]
    taken = list(_flattened(entry["takes"]))
    return Declaration(
        name,
        operands=tuple(field for field in taken if not field.is_setting),
        settings=tuple(field for field in taken if field.is_setting),
        results=tuple(_flattened(_results_of(name))),
        scratch=tuple(_flattened(entry.get("scratch", {}))),
        twins=tuple(entry.get("twins", ["cpu", "cuda"])),
        in_place=tuple(entry.get("in_place", ())),
    )


def kernel_names(twin: str | None = None) -> list[str]:
    """Lists all kernels, or those that have a twin for "cpu" or for "cuda"."""
    names = _DOCUMENT["kernels"]
    return [name for name in names if twin is None or twin in declaration_of(name).twins]


def _results_of(name: str) -> Mapping[str, str]:
    given = _DOCUMENT["kernels"][name]["gives"]
    return _GROUPS[given] if isinstance(given, str) else given


def _flattened(fields: Mapping[str, str], prefix: str = "") -> Iterator[Field]:
    for name, text in fields.items():
        if text in _GROUPS:
            yield from _flattened(_GROUPS[text], f"{prefix}{name}.")
        else:
            yield Field.parse(prefix + name, text)


def header() -> str:
    """Returns `declared.h`: a struct for each record, group and kernel."""
    structs = [f"struct {name} {{ float {', '.join(row)}; }};" for name, row in RECORDS.items()]
    structs += [_struct(name, fields) for name, fields in _GROUPS.items()]
    structs += map(_kernel_struct, kernel_names())
    return "\n\n".join(
        [
            '// Written by declarations.py from kernels.toml.\n#pragma once\n\n#include "span.h"',
            *map(_list_macro, ("cpu", "cuda")),
            "namespace voxjax::declared {",
            *structs,
            "}  // namespace voxjax::declared\n",
        ]
    )


def _list_macro(twin: str) -> str:
    calls = " ".join(f"each({name});" for name in kernel_names(twin))
    return f"#define VOXJAX_{twin.upper()}_KERNELS(each) {calls}"


def _struct(name: str, fields: Mapping[str, str], more: str = "") -> str:
    """Returns a struct that can read itself from a call's arguments."""
    return f"""struct {name} {{
{_members(fields)}
  VOXJAX_ANYWHERE static {name} read(Arguments& from) {{ return {{{_readings(fields)}}}; }}
{more}}};"""


def _kernel_struct(name: str) -> str:
    """Returns a struct of the operands and settings, with the results in `out`."""
    entry, title = _DOCUMENT["kernels"][name], name.title().replace("_", "")
    results = entry["gives"] if isinstance(entry["gives"], str) else f"{title}Results"
    declaration = declaration_of(name)
    operands = len(declaration.operands)
    structs = [] if results in _GROUPS else [_struct(results, entry["gives"])]
    structs.append(f"""struct {title} {{
{_members(entry["takes"])}  {results} out;

  template <typename Call>
  VOXJAX_ANYWHERE static {title} of(const Call& call, int64_t world = 0) {{
    Arguments from = call.in(world), out = call.out({operands}, world);
    return {{{_readings(entry["takes"])}, {results}::read(out)}};
  }}
}};""")
    if declaration.scratch:
        reading = f"""
  template <typename Call>
  VOXJAX_ANYWHERE static {title}Scratch of(const Call& call) {{
    Arguments from = call.out({operands + len(declaration.results)}, 0);
    return read(from);
  }}
"""
        structs.append(_struct(f"{title}Scratch", entry["scratch"], more=reading))
    return "\n".join(structs)


def _members(fields: Mapping[str, str]) -> str:
    return "".join(f"  {_cpp_type(text)} {path.split('.')[-1]};\n" for path, text in fields.items())


def _readings(fields: Mapping[str, str]) -> str:
    """Returns the initialisers that take each field in turn. C++ runs them left to right."""
    return ", ".join(
        f"{text}::read(from)" if text in _GROUPS else f"from.next(Wanted<{_cpp_type(text)}>{{}})"
        for text in fields.values()
    )


def _cpp_type(text: str) -> str:
    if text in _GROUPS:
        return text
    field = Field.parse("", text)
    value = _CPP_TYPES.get(field.type, f"{field.type}_t")
    if not field.is_setting:
        return f"Span<{value}>"
    return f"std::array<{value}, {field.axes[0]}>" if field.axes else value


if __name__ == "__main__":
    sys.stdout.write(header())
