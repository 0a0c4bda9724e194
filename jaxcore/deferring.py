"""Puts off tracing a function until a program that needs it is lowered.

A kernel's portable body takes seconds to trace, and again under each `vmap`. A program for the CPU
never runs it, but could yet be lowered for a GPU.
"""

from collections.abc import Callable, Sequence
from typing import TypeVar

import jax
from jax.extend.core import Primitive
from jax.interpreters import batching, mlir

from jaxcore.arrays import AnyArray

Tree = TypeVar("Tree")
Result = TypeVar("Result")
_Flat = Callable[..., Sequence[jax.Array]]
_Forms = tuple[jax.core.ShapedArray, ...]


def deferred(function: Callable[[Tree], Result], given: Tree, like: Result) -> Result:
    """Returns `function(given)`, which has no derivative. `like` has its shapes and types."""
    leaves, structure = jax.tree.flatten(given)
    places = [place for place, leaf in enumerate(leaves) if isinstance(leaf, AnyArray)]
    settings = [None if place in places else leaf for place, leaf in enumerate(leaves)]

    def flat(*arrays: jax.Array) -> Sequence[jax.Array]:
        own = dict(enumerate(settings)) | dict(zip(places, arrays, strict=True))
        return jax.tree.leaves(function(jax.tree.unflatten(structure, own.values())))

    results, result_structure = jax.tree.flatten(like)
    forms = tuple(jax.core.ShapedArray(result.shape, result.dtype) for result in results)
    found = _DEFERRED.bind(*(leaves[place] for place in places), function=flat, forms=forms)
    return jax.tree.unflatten(result_structure, found)


def _run(*arrays: jax.Array, function: _Flat, forms: _Forms) -> Sequence[jax.Array]:
    return function(*arrays)


def _map(
    arrays: Sequence[jax.Array], axes: Sequence[int | None], *, function: _Flat, forms: _Forms
) -> tuple[Sequence[jax.Array], list[int]]:
    size = next(
        each.shape[axis] for each, axis in zip(arrays, axes, strict=True) if axis is not None
    )
    mapped_forms = tuple(jax.core.ShapedArray((size, *form.shape), form.dtype) for form in forms)
    results = _DEFERRED.bind(*arrays, function=jax.vmap(function, tuple(axes)), forms=mapped_forms)
    return results, [0] * len(results)


_DEFERRED = Primitive("voxjax_deferred")
_DEFERRED.multiple_results = True
_DEFERRED.def_impl(_run)
_DEFERRED.def_abstract_eval(lambda *arrays, function, forms: forms)
batching.primitive_batchers[_DEFERRED] = _map
mlir.register_lowering(_DEFERRED, mlir.lower_fun(_run, multiple_results=True))
