"""Joins a kernel's declaration, its portable body and its native twins in one callable."""

import functools
from collections.abc import Callable, Iterable, Sequence
from types import SimpleNamespace
from typing import Generic, TypeVar

import jax
import numpy as np

from jaxcore import backends
from jaxcore.arrays import AnyArray
from jaxcore.deferring import deferred
from jaxcore.native import library, trial
from jaxcore.native.signatures import Arguments, Signature, reader_of
from jaxcore.platforms import ACCELERATOR, CPU, per_platform, tracing_for

Result = TypeVar("Result")


class Kernel(Generic[Result]):
    """A kernel that `native/src/kernels.toml` declares. It takes all its arguments by name.

    Args:
        name: Of its declaration and of its C++ function.
        portable: Its body in `jax.numpy`. A kernel that serves only the host's arrays has none.
        result: Makes the result from the declared results, as keywords. Without it, the kernel
            declares one result and returns that.
        prepare: Turns the portable body's arguments into the declared ones, where those differ.
    """

    def __init__(
        self,
        name: str,
        portable: Callable[..., Result] | None = None,
        result: Callable[..., Result] | None = None,
        prepare: Callable[..., Arguments] = dict,
    ) -> None:
        self.name, self.signature = name, Signature(name)
        self._portable, self._result, self._prepare = portable, result, prepare
        self._result_names = [field.path for field in self.signature.declaration.results]
        self._read_results = reader_of(self._result_names if result else [""])

    def __call__(self, backend: str | None, **arguments: object) -> Result:
        """Runs a back end's twin. Without one, the platform that is compiled for decides.

        A named back end of the CPU answers NumPy's arrays in NumPy, and then does without JAX.
        """
        if backend is None:
            return self._run_fastest(arguments)
        backends.choose_backend(backend)
        if backend == "portable" or (backend == "cuda" and not self._may_use_cuda()):
            return self._run_portable(arguments)
        return self._run_native(backend, arguments)

    @property
    def is_built(self) -> bool:
        """Whether there is a native twin for the CPU."""
        return library.instruction_set() is not None

    def bind(self, backend: str, rows: str, **shared: object) -> Callable[[object, Result], None]:
        """Returns `run(rows, into)` for NumPy's arrays, with all else looked up beforehand.

        Args:
            backend: One of the CPU's.
            rows: The name of the one argument that `run` takes. Its arrays must be contiguous.
            shared: The other arguments.
        """
        (read_before, read_rows, read_after), named = (
            self.signature.split_at(rows),
            SimpleNamespace(**shared),
        )
        before, after = _views_of(read_before(named)), _views_of(read_after(named))
        settings, read_results = self.signature.settings(shared), self._read_results
        kernel = library.host_kernel(self.name, backend)

        def run(given: object, into: Result) -> None:
            kernel((before + read_rows(given) + after, read_results(into), settings))

        return run

    def empty_results(self, **arguments: object) -> Result:
        """Returns NumPy arrays with room for what these arguments would give."""
        return self._as_result([np.empty(*form) for form in self.signature.forms(arguments)])

    def _may_use_cuda(self) -> bool:
        """Returns whether a program for CUDA gets the twin. A card that is here tries it first."""
        is_built = library.has_cuda() and "cuda" in self.signature.declaration.twins
        return is_built and (not backends.has_card() or trial.passes(self.name))

    def _run_fastest(self, arguments: Arguments) -> Result:
        """Traces the twin of the default device now, and the others if they are ever lowered."""
        if tracing_for.value == CPU:
            return self._run_for_cpu(arguments)
        twins = {"cuda": self._run_for_cuda, "default": self._run_for_other_accelerator}
        if tracing_for.value is None:
            twins["cpu"] = self._run_for_cpu
        first = "cpu" if "cpu" in twins and backends.is_on_cpu() else "cuda"
        # Under a mesh, results have types that only tracing the body can tell.
        can_defer = self.is_built and jax.sharding.get_abstract_mesh().empty
        traced: list[Result] = []

        def run(platform: str) -> Result:
            if traced and can_defer:
                return deferred(twins[platform], arguments, like=traced[0])
            traced.append(twins[platform](arguments))
            return traced[-1]

        in_order = sorted(twins, key=lambda platform: platform != first)
        return jax.lax.platform_dependent(
            **{name: functools.partial(run, name) for name in in_order}
        )

    def _run_for_cpu(self, arguments: Arguments) -> Result:
        with tracing_for(CPU):
            return self(backends.fastest_on_cpu(), **arguments)

    def _run_for_cuda(self, arguments: Arguments) -> Result:
        if self._may_use_cuda():
            return self._run_native("cuda", arguments)
        return self._run_for_other_accelerator(arguments)

    def _run_for_other_accelerator(self, arguments: Arguments) -> Result:
        with tracing_for(ACCELERATOR):
            return self._run_portable(arguments)

    @per_platform
    def _run_portable(self, arguments: Arguments) -> Result:
        assert self._portable is not None, "its callers have a way of their own without a compiler"
        return self._portable(**arguments)

    def _run_native(self, backend: str, given: Arguments) -> Result:
        arguments = self._prepare(**given)
        operands = self.signature.operands(arguments)
        results: list[AnyArray]
        if backend != "cuda" and all(type(operand) is np.ndarray for operand in operands):
            results = [*library.call_on_host(self.signature, backend, arguments)]
        else:
            backends.check_placement(backend)
            target = library.target_of(self.name, backend)
            results = [
                *library.call_traced(
                    self.signature, target, arguments, with_scratch=backend == "cuda"
                )
            ]
        return self._as_result(results)

    def _as_result(self, results: Sequence[AnyArray]) -> Result:
        if self._result is None:
            return results[0]  # type: ignore[return-value]
        return self._result(**dict(zip(self._result_names, results, strict=True)))


def _views_of(arrays: Iterable[AnyArray]) -> tuple[object, ...]:
    """Returns views, which hand their memory over several times as fast as arrays do."""
    return tuple([np.asarray(array).data for array in arrays])
