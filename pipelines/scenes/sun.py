"""The sun's path between two dates, by pvlib."""

from __future__ import annotations

import datetime
from typing import TYPE_CHECKING, NamedTuple, TypeAlias

import numpy as np

from pipelines.scenes.frame import Floats
from pipelines.support.extras import scenes_library

if TYPE_CHECKING:
    import pandas

When: TypeAlias = str | datetime.date | np.datetime64

_MOST_TIMES, _MOST_YEARS = 50_000, 100
_FINEST_PATCH = 0.25  # degrees, which the sun crosses in a minute


class SunPath(NamedTuple):
    """Where the sun is, in degrees from true north and the horizon, and for how many hours."""

    azimuth: Floats
    elevation: Floats
    hours: Floats


def sun_path(
    start: When, end: When | None, latitude: float, longitude: float, most: int
) -> SunPath:
    """Returns the sun's places while it is up, with those that lie close together joined."""
    pandas, solar = scenes_library("pandas"), scenes_library("pvlib.solarposition")
    first = _instant(start, longitude, is_end=False)
    own_date = (first + pandas.Timedelta(hours=longitude / 15, seconds=1)).date()
    last = _instant(own_date if end is None else end, longitude, is_end=True)
    hours = (last - first).total_seconds() / 3600
    if not 0 < hours <= _MOST_YEARS * 366 * 24:
        rule = f"the end must come after the start, by up to {_MOST_YEARS} years"
        raise ValueError(f"{rule}, not {first} to {last}")
    count = min(int(np.ceil(60 * hours)), _MOST_TIMES)
    # Times at even steps could fall in step with the days of a long span.
    within = 0.5 if count < _MOST_TIMES else np.arange(count) * (np.sqrt(5) - 1) / 2 % 1
    times = first + pandas.to_timedelta((np.arange(count) + within) * hours / count, unit="h")
    position = solar.get_solarposition(times, latitude, longitude)
    places = position[["azimuth", "elevation"]].to_numpy()
    places = places[places[:, 1] > 0]
    patches = _patches_of(places, most)
    counts = np.bincount(patches)
    azimuth, elevation = (np.bincount(patches, angles) / counts for angles in places.T)
    return SunPath(azimuth, elevation, counts * hours / count)


def _patches_of(places: Floats, most: int) -> np.ndarray:
    """Numbers the finest patches of the sky of which the places lie in no more than so many."""
    size = _FINEST_PATCH
    while True:
        around, above = np.floor(places / size).T
        patches, numbers = np.unique(around * 1000 + above, return_inverse=True)
        if len(patches) <= most:
            return numbers
        size *= 1.1


def _instant(when: When, longitude: float, is_end: bool) -> pandas.Timestamp:
    """Returns a time in UTC. A date begins and ends at the place's own midnight."""
    pandas = scenes_library("pandas")
    if not isinstance(when, When):
        raise TypeError(
            f"a date is a string such as '2026-06-21', a date or a datetime, not {when!r}"
        )
    try:
        time = pandas.Timestamp(when)
        is_date = len(str(when)) <= len("2026-06-21")
        time = time.tz_convert("UTC") if time.tzinfo else time.tz_localize("UTC")
        if pandas.isna(time) or (is_date and str(when) != str(time.date())):
            raise ValueError
    except ValueError:
        wanted = "a date such as '2026-06-21', or a time such as '2026-06-21 14:00+02:00'"
        raise ValueError(f"{when!r} is not {wanted}") from None
    return time + pandas.Timedelta(hours=24 * is_end - longitude / 15) if is_date else time
