"""Keeps a world's light correct while the world changes."""

import atexit
import dataclasses
import math
import numbers
import threading
import time
from typing import Any, Self

import numpy as np
from numpy.typing import ArrayLike

from jaxcore.backends import CPU_BACKENDS, choose_backend
from jaxcore.sections import SIDE
from pipelines.lighting import commands
from pipelines.lighting.calculations import Calculation, is_built_in
from pipelines.lighting.section import SectionLight
from pipelines.lighting.steps import SectionResult, Stepper
from pipelines.world.boxes import Key, Place, as_cell, as_numbers, places_around
from pipelines.world.world import World


@dataclasses.dataclass(frozen=True)
class LightingInfo:
    """The state of a world's light, in sections.

    Attributes:
        calculation: The name of the one in use.
        queue_size: Sections in the queue.
        waiting: Sections out of the queue until a neighbour arrives.
        sections: All that are loaded.
        with_local_light: Those whose local light is up to date. A calculation without that phase
            gives it together with the global light.
        with_global_light: Those whose published light is up to date.
    """

    calculation: str
    queue_size: int
    waiting: int
    sections: int
    with_local_light: int
    with_global_light: int


class LightingManager:
    """Lights the sections that a world's edits, loads and unloads have put out of date.

    As a context manager it runs a daemon thread, and waits for the queue before it stops. Without
    the thread, `step` and `wait` do the work in the caller's. Every method may be called from any
    thread. A *section* is given by its lowest cell divided by 32, and a *chunk*, which is a column
    of sections, by that x and z.

    Args:
        world: Light that `relight` or an earlier manager made is kept. All other is queued.
        calculation: A name or a `Calculation`. The default is the world's current one.
        wait_for_neighbours: Holds a section's global light back until the eight chunks around it
            are loaded, or `stop_waiting` says that they will not be. Otherwise it is lit at once,
            and again when one arrives.
        backend: One of `jaxcore.available_backends()`. The default is the fastest.
    """

    def __init__(
        self,
        world: World,
        calculation: str | Calculation | None = None,
        *,
        wait_for_neighbours: bool = False,
        backend: str | None = None,
    ) -> None:
        if not isinstance(world, World):
            raise TypeError(f"a LightingManager takes a World, not {world!r}")
        self._state, self._ledger = world._state, world._state.ledger
        self._store = world._store
        self._backend = choose_backend(backend)
        self._stepper = Stepper(self._state, self._backend, wait_for_neighbours)
        self._thread: threading.Thread | None = None
        self._failure: BaseException | None = None
        with self._state.lock:
            self._refuse_second_thread()
            self._ledger.enqueue(self._ledger.outdated)
        self._use(calculation)

    def __enter__(self) -> Self:
        self.start()
        return self

    def __exit__(self, failure: type[BaseException] | None, *_: Any) -> None:
        try:
            if failure is None:
                self.wait()
        finally:
            self.stop()

    def __repr__(self) -> str:
        return f"<LightingManager {self.calculation.name}, {self.queue_size:,} sections queued>"

    @property
    def calculation(self) -> Calculation:
        """Setting another one, by name or as an object, invalidates every section."""
        return self._state.calculation

    @calculation.setter
    def calculation(self, calculation: str | Calculation) -> None:
        self._use(calculation)

    @property
    def queue_size(self) -> int:
        return len(self._ledger.queue)

    def start(self) -> None:
        """Starts the thread, if it is not running."""
        with self._state.lock:
            self._raise_failure()
            if self._thread is None:
                self._refuse_second_thread()
                self._thread = threading.Thread(target=self._run, name="voxjax light", daemon=True)
                self._state.has_thread = True
                self._thread.start()
                atexit.register(self.stop)  # XLA may abort if Python ends in the middle of a kernel

    def stop(self) -> None:
        """Ends the thread after its present batch. What is queued stays so."""
        with self._state.lock:
            thread = self._let_go()
        if thread is not None and thread is not threading.current_thread():
            thread.join()
        self._raise_failure()

    def step(self, sections: int | None = None) -> dict[Key, SectionResult]:
        """Gives one batch from the head of the queue its turn, and returns the results in order.

        Args:
            sections: The most to take. The default is as many as one batch holds.
        """
        if sections is not None and not (isinstance(sections, numbers.Integral) and sections > 0):
            raise ValueError(f"a step takes 1 section or more, not {sections}")
        self._raise_failure()
        return self._stepper.step(sections)

    def wait(self, timeout: float | None = None) -> bool:
        """Returns True once the queue is empty and all is published, or False after the timeout.

        Sections that wait for a neighbour do not hold it up. An exception that ended the thread is
        raised here, or else by the next `start`, `step` or `stop`.
        """
        self._state.refuse_reentry()
        deadline = time.monotonic() + (math.inf if timeout is None else timeout)
        while True:
            with self._state.lock:
                self._raise_failure()
                left = deadline - time.monotonic()
                is_settled = not (self._ledger.queue or self._ledger.in_flight)
                if is_settled or left <= 0:
                    return is_settled
                if self._thread is not None or self._ledger.in_flight:
                    self._state.lock.wait(min(left, threading.TIMEOUT_MAX))
                    continue
            self._stepper.step(None)

    def enqueue(self, section: ArrayLike) -> None:
        """Adds a section to the tail of the queue, unless it is in it."""
        with self._state.changing():
            self._ledger.enqueue([as_numbers(section, "section", 3)])

    def init_chunk(self, chunk: ArrayLike) -> None:
        """Queues the sections that lack light, in a chunk and the eight around it."""
        with self._state.changing():
            around = places_around(_as_chunk(chunk))
            keys = (key for place in around for key in self._store.sections_of(place))
            self._ledger.enqueue(key for key in keys if key in self._ledger.outdated)

    def is_queued(self, section_or_chunk: ArrayLike) -> bool:
        """Returns whether a section, or any loaded section of a chunk, is in the queue."""
        with self._state.lock:
            if np.shape(section_or_chunk) == (2,):
                return any(
                    map(
                        self._ledger.queue.__contains__,
                        self._store.sections_of(_as_chunk(section_or_chunk)),
                    )
                )
            return as_numbers(section_or_chunk, "section", 3) in self._ledger.queue

    def stop_waiting(self, chunk: ArrayLike | None = None) -> None:
        """Says that an absent chunk will not come; by default, none of those beside loaded ones."""
        with self._state.changing():
            loaded = self._store.columns
            beside = (place for own in loaded for place in places_around(own))
            absent = set(beside if chunk is None else [_as_chunk(chunk)]) - loaded.keys()
            self._ledger.not_coming |= absent
            self._ledger.wake(absent)

    def invalidate_block(
        self, cell: ArrayLike, old_height: int | None = None, new_height: int | None = None
    ) -> None:
        """Invalidates the sections of a cell's chunk from the lowest of these y to the highest."""
        x, y, z = as_cell(cell, "cell")
        levels = [int(level) // SIDE for level in (y, old_height, new_height) if level is not None]
        self.invalidate_sections((x // SIDE, z // SIDE), min(levels), max(levels) + 1)

    def invalidate_section(self, section: ArrayLike) -> None:
        """It loses its local and global light, and the 26 around it lose their global light."""
        x, y, z = as_numbers(section, "section", 3)
        self.invalidate_sections((x, z), y, y + 1)

    def invalidate_sections(self, chunk: ArrayLike, start: float, stop: float) -> None:
        """Invalidates a chunk's sections from the y of `start` up to, and without, `stop`."""
        with self._state.changing():
            keys = self._store.sections_of(_as_chunk(chunk))
            self._ledger.invalidate([key for key in keys if start <= key[1] < stop])

    def invalidate_chunk(self, chunk: ArrayLike) -> None:
        self.invalidate_sections(chunk, -math.inf, math.inf)

    def invalidate_all(self) -> None:
        with self._state.changing():
            self._ledger.invalidate(self._store.slots.keys())

    def section_light(self, section: ArrayLike, local: bool = False) -> SectionLight | None:
        """Returns a section's global or local light, or None if it has none that is up to date."""
        key, ledger = as_numbers(section, "section", 3), self._ledger
        with self._state.lock:
            lacking = ledger.lacking_local if local else ledger.outdated
            if key not in self._store.slots or key in lacking:
                return None
            change_id = ledger.change_id(key)
            light = ledger.local.get(key) if local else self._state.light_section(key)
        if light is None:  # a whole relight keeps no local light
            light = self._stepper.local_light(key, change_id)
        return None if light is None else SectionLight(light, change_id)

    def info(self) -> LightingInfo:
        with self._state.lock:
            ledger, sections = self._ledger, len(self._store.slots)
            waiting = ledger.waiting - ledger.queue.keys()
            lit = sections - len(ledger.lacking_local), sections - len(ledger.outdated)
            return LightingInfo(
                self.calculation.name, self.queue_size, len(waiting), sections, *lit
            )

    def command(self, line: str) -> str:
        """Runs a line such as `lighting info --detail` from a console, and returns the answer."""
        return commands.run(self, line)

    def _use(self, given: str | Calculation | None) -> None:
        calculation = self.calculation if given is None else self._state.resolve(given)
        if self._backend in CPU_BACKENDS and is_built_in(calculation):
            self._stepper.compile(calculation)
        self._state.use(calculation)

    def _run(self) -> None:
        lock, own = self._state.lock, threading.current_thread()
        while True:
            with lock:
                lock.wait_for(lambda: self._ledger.queue or self._thread is not own)
                if self._thread is not own:
                    return
            try:
                self._stepper.step(None)
            except BaseException as error:
                with lock:
                    self._failure = error
                    if self._thread is own:
                        self._let_go()
                return

    def _let_go(self) -> threading.Thread | None:
        thread, self._thread = self._thread, None
        if thread is not None:
            self._state.has_thread = False
            atexit.unregister(self.stop)
            self._state.lock.notify_all()
        return thread

    def _raise_failure(self) -> None:
        with self._state.lock:
            failure, self._failure = self._failure, None
        if failure is not None:
            raise failure

    def _refuse_second_thread(self) -> None:
        if self._state.has_thread:
            raise RuntimeError("another LightingManager is running on this world; stop it first")


def _as_chunk(chunk: ArrayLike) -> Place:
    x, z = as_numbers(chunk, "chunk", 2)
    return x, z
