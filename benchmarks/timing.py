"""Times contestants in turns, so that a busy moment on the machine hits all of them alike."""

import statistics
import time
from collections.abc import Callable, Mapping, Sequence

ROUNDS = 7

Contestant = Callable[[], Callable[[], object]]
"""Does its untimed set-up, and returns the work to time."""


def best_seconds(contestants: Mapping[str, Contestant], rounds: int = ROUNDS) -> dict[str, float]:
    """Returns each one's best time. A first round, which compiles, does not count."""
    times: dict[str, list[float]] = {name: [] for name in contestants}
    for _ in range(rounds + 1):
        for name, prepare in contestants.items():
            work = prepare()
            start = time.perf_counter()
            work()
            times[name].append(time.perf_counter() - start)
    return {name: min(seconds[1:]) for name, seconds in times.items()}


def meets_goal(what: str, ratios: Sequence[float], goal: float, floor: float = 0) -> bool:
    mean = statistics.geometric_mean(ratios)
    print(f"{what}: {mean:.2f}x on average (goal {goal}x), {min(ratios):.2f}x at worst")
    return mean >= goal and min(ratios) >= floor


def grows_linearly(seconds: float, tenfold_seconds: float) -> bool:
    """A larger problem falls out of the caches, which is allowed a fifth."""
    print(f"ten times the work: {tenfold_seconds / seconds:.1f}x the time (goal 12x at most)")
    return tenfold_seconds <= 12 * seconds
