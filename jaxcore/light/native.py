"""Calls the C++ light kernels."""

import functools
from typing import Any

import jax
import jax.numpy as jnp
import numpy as np
from jaxtyping import Array, Int32

from jaxcore.light.types import LightTable, SectionBatch, Skyline
from jaxcore.native.library import target_name
from jaxcore.sections import SECTION_SHAPE, SIDE, Sections


def _call(
    target: str, results: Any, batch: SectionBatch, table: LightTable, *own: Array, **choices: Any
) -> Any:
    shared = (batch.keys, batch.neighbours, *batch.blocks, *table[:-1])
    leave, enter = (np.array(costs, np.int32) for costs in (table.rules.leave, table.rules.enter))
    call = jax.ffi.ffi_call(target, results, vmap_method="sequential")
    return call(*shared, *own, leave=leave, enter=enter, **choices)


def column_heights(
    batch: SectionBatch, table: LightTable, stacks: Int32[Array, "column depth"], *, backend: str
) -> Int32[Array, "column 32 32"]:
    heights = jax.ShapeDtypeStruct((len(stacks), SIDE, SIDE), jnp.int32)
    return _call(target_name("column_heights", backend), heights, batch, table, stacks)


def _light_sections(
    calculation: int,
    batch: SectionBatch,
    table: LightTable,
    source: Skyline | Sections,
    *,
    backend: str,
) -> Sections:
    count = len(batch.keys)
    results = (
        jax.ShapeDtypeStruct((count,), jnp.int32),
        jax.ShapeDtypeStruct((count, *SECTION_SHAPE), jnp.uint16),
    )
    target = target_name("light_sections", backend)
    choices = {"sky": np.int32(table.rules.sky), "calculation": np.int32(calculation)}
    return Sections(*_call(target, results, batch, table, *source, **choices))


# The numbers are those of `Calculation` in native/src/light/handlers.cc.
local_light = functools.partial(_light_sections, 0)
global_light = functools.partial(_light_sections, 1)
seamless_light = functools.partial(_light_sections, 2)
