"""Keeps a world's light correct while the world changes."""

from __future__ import annotations

import atexit
import dataclasses
import math
import numbers
import os
import threading
import time
from collections.abc import Callable
from typing import Self

import numpy as np
from numpy.typing import ArrayLike

from jaxcore.light.types import FULL_SKY
from jaxcore.sections import SIDE
from pipelines.device.executor import executor_for
from pipelines.lighting.calculations import Calculation, is_built_in
from pipelines.lighting.section import SectionLight
from pipelines.lighting.steps import SectionResult, Stepper
from pipelines.support.interrupts import run_or_clean_up, run_whole
from pipelines.voxels.boxes import Column, Key, as_cell, as_numbers, columns_around
from pipelines.voxels.rules import CALCULATIONS
from pipelines.world.world import World

_PATIENCE = 0.002  # seconds after an edit, in which more may come, or its caller may wait for it
_USAGE = (
    f"lighting calculation {'|'.join(CALCULATIONS)}, lighting invalidate [--one X Y Z] "
    "or lighting info [--detail]"
)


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
        self._world = world
        self._light, self._locks = world._state.light, world._state.locks
        self._dirty, self._store = self._light.dirty, self._light.store
        self._executor, self._process = executor_for(backend), os.getpid()
        self._stepper = Stepper(self._light, self._locks, self._executor, wait_for_neighbours)
        self._thread: threading.Thread | None = None
        self._failure: BaseException | None = None
        with self._locks.lock:
            self._refuse_second_thread()
            self._dirty.enqueue(self._dirty.parts)
            self._locks.managers.add(self)
        self._use(calculation)

    def __enter__(self) -> Self:
        self.start()
        return self

    def __exit__(self, failure: type[BaseException] | None, *_: object) -> None:
        try:
            if failure is None:
                self.wait()
        finally:
            self.stop()

    def __repr__(self) -> str:
        return f"<LightingManager {self.calculation.name}, {self.queue_size:,} sections queued>"

    @property
    def world(self) -> World:
        """The world that it lights."""
        return self._world

    @property
    def calculation(self) -> Calculation:
        """The calculation in use. Setting another, or its name, invalidates all light."""
        return self._light.calculation

    @calculation.setter
    def calculation(self, calculation: str | Calculation) -> None:
        self._use(calculation)

    @property
    def queue_size(self) -> int:
        """The number of sections in the queue."""
        return len(self._dirty.queue)

    def start(self) -> None:
        """Starts the thread, if it is not running."""
        self._refuse_forked_child()
        with self._locks.lock:
            self._raise_failure()
            if self._thread is not None:
                return
            self._refuse_second_thread()
            run_or_clean_up(self._start_thread, self._let_go)

    def _start_thread(self) -> None:
        self._locks.managers.add(self)
        self._thread = threading.Thread(target=self._run, name="voxjax light", daemon=True)
        self._locks.has_thread = True
        self._thread.start()
        atexit.register(self.stop)  # XLA may abort if Python ends in the middle of a kernel

    def stop(self) -> None:
        """Ends the thread after its present batch. What is queued stays so."""
        with self._locks.lock:
            thread = self._thread
            self._locks.managers.discard(self)
            run_whole(self._let_go)
        if thread is not None and thread is not threading.current_thread():
            thread.join()
        self._raise_failure()

    def step(self, sections: int | None = None) -> dict[Key, SectionResult]:
        """Lights one batch from the head of the queue, in the caller's thread.

        Args:
            sections: The most to take. The default is as many as one batch holds.

        Returns:
            What came of each section, in the queue's order.
        """
        if sections is not None and not (isinstance(sections, numbers.Integral) and sections > 0):
            raise ValueError(f"a step takes 1 section or more, not {sections}")
        self._refuse_forked_child()
        self._raise_failure()
        return self._stepper.step(sections)

    def wait(self, timeout: float | None = None) -> bool:
        """Waits until the queue is empty and all light is published.

        Sections that wait for a neighbour do not hold it up. An exception that ended the thread is
        raised here, or else by the next `start`, `step` or `stop`.

        Args:
            timeout: In seconds. By default there is none.

        Returns:
            False if the time ran out first.

        Examples:
            >>> with vx.LightingManager(floor) as manager:
            ...     floor.set_blocks((4, 1, 4), floor.id_of("lamp"))
            ...     manager.wait()
            True
            >>> int(floor.light_at((5, 1, 4)) & 15)
            14
        """
        self._locks.refuse_reentry()
        deadline = time.monotonic() + (math.inf if timeout is None else timeout)
        while True:
            with self._locks.lock:
                self._raise_failure()
                left = deadline - time.monotonic()
                is_settled = not (self._dirty.queue or self._dirty.in_flight)
                if is_settled or left <= 0:
                    return is_settled
                self._refuse_forked_child()
                if self._stepper.repair():  # which is quicker than waking the thread
                    return True
                is_anothers_work = self._thread is not None or self._dirty.in_flight
                sleep = self._locks.changed.listen() if is_anothers_work else None
            if sleep:
                sleep(min(left, threading.TIMEOUT_MAX))
            else:
                self._stepper.step(None)

    def enqueue(self, section: ArrayLike) -> None:
        """Adds a section to the tail of the queue, unless it is in it.

        Args:
            section: Its x, y and z.
        """
        key = as_numbers(section, "section", 3)
        self._change(lambda: self._dirty.enqueue([key]))

    def init_chunk(self, chunk: ArrayLike) -> None:
        """Queues the sections that lack light, in a chunk and the eight around it.

        Args:
            chunk: Its x and z.
        """
        around = columns_around(_as_chunk(chunk))
        with self._locks.lock:
            keys = [key for column in around for key in self._store.sections_of(column)]
            self._change(lambda: self._dirty.enqueue(filter(self._dirty.parts.__contains__, keys)))

    def is_queued(self, section_or_chunk: ArrayLike) -> bool:
        """Finds whether a section, or any loaded section of a chunk, is in the queue.

        Args:
            section_or_chunk: Three numbers for a section, or two for a chunk.

        Returns:
            True if it is.
        """
        with self._locks.lock:
            if np.shape(section_or_chunk) == (2,):
                keys = self._store.sections_of(_as_chunk(section_or_chunk))
                return any(key in self._dirty.queue for key in keys)
            return as_numbers(section_or_chunk, "section", 3) in self._dirty.queue

    def stop_waiting(self, chunk: ArrayLike | None = None) -> None:
        """Says that an absent chunk will not come, so that its neighbours can be lit.

        Args:
            chunk: Its x and z. The default is every absent chunk beside a loaded one.
        """

        def give_up() -> None:
            loaded = self._store.columns
            beside = (column for own in loaded for column in columns_around(own))
            absent = set(beside if chunk is None else [_as_chunk(chunk)]) - loaded.keys()
            self._dirty.not_coming |= absent
            self._dirty.wake(absent)

        self._change(give_up)

    def invalidate_block(
        self, cell: ArrayLike, old_height: int | None = None, new_height: int | None = None
    ) -> None:
        """Invalidates what a change to one cell can affect, as the Hytale server does.

        Args:
            cell: The cell that changed.
            old_height: The height of its column before. The sections between that and the cell are
                invalidated too.
            new_height: Likewise, the height afterwards.
        """
        x, y, z = as_cell(cell, "cell")
        levels = [int(level) // SIDE for level in (y, old_height, new_height) if level is not None]
        self.invalidate_sections((x // SIDE, z // SIDE), min(levels), max(levels) + 1)

    def invalidate_section(self, section: ArrayLike) -> None:
        """Takes all light from a section, and the global light from the 26 around it.

        Args:
            section: Its x, y and z.
        """
        x, y, z = as_numbers(section, "section", 3)
        self.invalidate_sections((x, z), y, y + 1)

    def invalidate_sections(self, chunk: ArrayLike, start: float, stop: float) -> None:
        """Invalidates a run of one chunk's sections.

        Args:
            chunk: Its x and z.
            start: The y of the lowest.
            stop: The y just above the highest.
        """
        with self._locks.lock:
            keys = [k for k in self._store.sections_of(_as_chunk(chunk)) if start <= k[1] < stop]
            self._change(lambda: self._dirty.invalidate(keys))

    def invalidate_chunk(self, chunk: ArrayLike) -> None:
        """Invalidates all the sections of a chunk.

        Args:
            chunk: Its x and z.
        """
        self.invalidate_sections(chunk, -math.inf, math.inf)

    def invalidate_all(self) -> None:
        """Invalidates every loaded section."""
        self._change(lambda: self._dirty.invalidate(self._store.slots.keys()))

    def set_full_bright(self, section: ArrayLike) -> None:
        """Gives one section full sky light and no block light, until it is next invalidated.

        No other section changes. A store records the section as out of date.

        Args:
            section: Its x, y and z.
        """
        key = as_numbers(section, "section", 3)
        with self._locks.lock:
            if key not in self._store.slots:
                raise ValueError(f"the section {key} is not loaded")
            self._change(lambda: self._light.override(key, FULL_SKY))

    def section_light(self, section: ArrayLike, local: bool = False) -> SectionLight | None:
        """Reads one section's light as an immutable value.

        Args:
            section: Its x, y and z.
            local: Gives the first phase's light, in place of the published light.

        Returns:
            The light, or None if the section has none that is up to date.
        """
        key, dirty = as_numbers(section, "section", 3), self._dirty
        with self._locks.lock:
            lacking = dirty.lacking_local if local else dirty.parts
            if key not in self._store.slots or key in lacking:
                return None
            change_id = dirty.change_id(key)
            light = dirty.local.get(key) if local else self._light.section(key)
        if light is None:  # a whole relight keeps no local light
            light = self._stepper.local_light(key, change_id)
        return None if light is None else SectionLight(light, change_id)

    def info(self) -> LightingInfo:
        """Counts the sections that are queued, waiting and lit.

        Returns:
            The counts, and the name of the calculation.
        """
        with self._locks.lock:
            dirty, sections = self._dirty, len(self._store.slots)
            waiting = dirty.waiting - dirty.queue.keys()
            lit = sections - len(dirty.lacking_local), sections - len(dirty.parts)
            return LightingInfo(
                self.calculation.name, self.queue_size, len(waiting), sections, *lit
            )

    def command(self, line: str) -> str:
        """Runs a line from a server's console.

        Args:
            line: Such as `lighting info --detail`, `lighting invalidate` or `lighting calculation
                flood`.

        Returns:
            The answer to show.
        """
        words = line.strip().removeprefix("/").split()
        match words[1:] if words[:1] == ["lighting"] else words:
            case ["calculation", name]:
                self.calculation = name.lower()
                return f"the calculation is {self.calculation.name}"
            case ["invalidate"]:
                self.invalidate_all()
                return f"invalidated all {self.info().sections:,} sections"
            case ["invalidate", "--one", x, y, z]:
                return self._invalidate_one((x, y, z))
            case ["info"] | ["info", "--detail"]:
                rows = describe(self.info(), detail="--detail" in words)
                return "\n".join(f"{label}: {value}" for label, value in rows.items())
        raise ValueError(f"{line!r} is not a command; give {_USAGE}")

    def _invalidate_one(self, words: tuple[str, ...]) -> str:
        try:
            cell = tuple(map(int, words))
        except ValueError:
            raise ValueError(
                f"--one takes a block's three whole numbers, not {' '.join(words)}"
            ) from None
        section = tuple(part // SIDE for part in cell)
        if section not in self._store.slots:
            raise ValueError(f"the block {cell} is in section {section}, which is not loaded")
        self.invalidate_section(section)
        return f"invalidated section {section}"

    def _use(self, given: str | Calculation | None) -> None:
        calculation = self.calculation if given is None else self._light.resolve(given)
        if not self._executor.compiles and is_built_in(calculation):
            self._stepper.compile(calculation)
        self._change(lambda: self._light.use(calculation))

    def _change(self, change: Callable[[], None]) -> None:
        """Changes the queue, whole, and wakes the thread."""

        def change_and_wake() -> None:
            change()
            self._locks.changed.send()

        with self._locks.lock:
            run_whole(change_and_wake)

    def _run(self) -> None:
        own = threading.current_thread()
        try:
            while True:
                with self._locks.lock:
                    if self._thread is not own:
                        return
                    sleep = None if self._dirty.queue else self._locks.changed.listen()
                if sleep:
                    sleep(None)
                    time.sleep(_PATIENCE)
                else:
                    self._stepper.step(None)
        except BaseException as error:
            with self._locks.lock:
                self._failure = error
                if self._thread is own:
                    self._let_go()

    def _let_go(self) -> None:
        """Tells the thread to end after its present batch."""
        if self._thread is not None:
            self._locks.has_thread = False
            atexit.unregister(self.stop)
            self._locks.changed.send()
            self._thread = None

    def _refuse_forked_child(self) -> None:
        if os.getpid() != self._process:
            raise RuntimeError(
                "a LightingManager cannot work in a forked process, since neither its thread nor "
                'JAX\'s survive a fork; start processes with the method "spawn"'
            )

    def _raise_failure(self) -> None:
        with self._locks.lock:
            failure, self._failure = self._failure, None
        if failure is not None:
            raise failure

    def _refuse_second_thread(self) -> None:
        if self._locks.has_thread:
            raise RuntimeError("another LightingManager is running on this world; stop it first")


def _as_chunk(chunk: ArrayLike) -> Column:
    x, z = as_numbers(chunk, "chunk", 2)
    return x, z


def describe(info: LightingInfo, detail: bool) -> dict[str, str]:
    counts = {"queue size": info.queue_size}
    if detail:
        counts |= {
            "waiting for a neighbour": info.waiting,
            "sections": info.sections,
            "with local light": info.with_local_light,
            "with global light": info.with_global_light,
        }
    return {"calculation": info.calculation} | {label: f"{n:,}" for label, n in counts.items()}
