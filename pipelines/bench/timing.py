"""Times contests in turns, so that a busy moment on the machine hits all of them alike."""

import time
from collections.abc import Sequence
from typing import Any, NamedTuple

import jax

from pipelines.bench.contests import Contest
from pipelines.progress import Progress, silent


class Timing(NamedTuple):
    """`first_call_seconds` is what the first call took beyond the best: mostly compiling."""

    work: str
    name: str
    is_right: bool
    amount: int
    per_second: float
    first_call_seconds: float


def time_contests(
    contests: Sequence[Contest], rounds: int, progress: Progress = silent
) -> list[Timing]:
    verdicts: list[bool] = []
    seconds: list[list[float]] = [[] for _ in contests]
    for turn in range(total := (rounds + 1) * len(contests)):
        progress(turn, total)
        place = turn % len(contests)
        took, result = _timed(contests[place])
        seconds[place].append(took)
        if turn == place:
            verdicts.append(bool(contests[place].check(result)))
    return [
        Timing(work, name, is_right, count, count / min(warm), max(first - min(warm), 0))
        for (work, name, count, *_), is_right, (first, *warm) in zip(
            contests, verdicts, seconds, strict=True
        )
    ]


def _timed(contest: Contest) -> tuple[float, Any]:
    start = time.perf_counter()
    result = jax.block_until_ready(contest.run())
    return time.perf_counter() - start, result
