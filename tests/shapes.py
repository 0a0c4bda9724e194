"""Holds every call of a function in `jaxcore` to the shapes and types that it is annotated with.

jaxtyping's own import hook would also demand JAX arrays, where the kernels take NumPy's too.
"""

import functools
import inspect
import sys
import typing

import jax
import jaxtyping
import numpy as np

import jaxcore


@functools.cache
def array_annotations(owner):
    """Returns, by name, the jaxtyping annotations of a function or a class, for any array type."""
    found = {}
    for name, hint in typing.get_type_hints(owner).items():
        kinds = typing.get_args(hint) if typing.get_origin(hint) is typing.Union else [hint]
        if all(
            inspect.isclass(kind) and issubclass(kind, jaxtyping.AbstractArray) for kind in kinds
        ):
            found[name] = kinds[0].dtype[typing.Any, kinds[0].dim_str]
    return found


def check(owner, values):
    with jaxtyping.jaxtyped("context"):
        for name, expected in array_annotations(owner).items():
            value = values.get(name)
            if isinstance(value, jax.Array | np.ndarray) and not isinstance(value, expected):
                raise TypeError(
                    f"{owner.__qualname__}: {name} is {value.dtype}{list(value.shape)}, "
                    f"and is annotated {expected.dtype.__name__}[{expected.dim_str}]"
                )


def checked(function):
    plain = inspect.unwrap(function)
    names = list(inspect.signature(plain).parameters)

    @functools.wraps(function)
    def call(*arguments, **named):
        result = function(*arguments, **named)
        check(plain, dict(zip(names, arguments, strict=False)) | named | {"return": result})
        if hasattr(result, "_asdict") and function.__name__ in jaxcore.__all__:
            check(type(result), result._asdict())
        return result

    return call


def install():
    """Replaces the annotated functions and methods, wherever `jaxcore` refers to them."""
    modules = [module for name, module in sys.modules.items() if name.split(".")[0] == "jaxcore"]
    classes = {
        value for module in modules for value in vars(module).values() if inspect.isclass(value)
    }
    replacement = functools.cache(checked)
    for owner in [*modules, *(kind for kind in classes if kind.__module__.startswith("jaxcore"))]:
        for name, value in list(vars(owner).items()):
            is_function = inspect.isfunction(value) or type(value) is type(jax.jit(abs))
            is_ours = is_function and value.__module__.startswith("jaxcore") and name[:2] != "__"
            if is_ours and (name in jaxcore.__all__ or array_annotations(inspect.unwrap(value))):
                setattr(owner, name, replacement(value))
