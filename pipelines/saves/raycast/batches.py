"""A batch of rays on its way through the rounds."""

import itertools
from collections.abc import Iterable

import numpy as np
from numpy.typing import NDArray

from jaxcore import RayStatus
from pipelines.saves.raycast.routes import RegionMap
from pipelines.saves.raycast.spool import Spool, Stretch

_MOST_LEGS = 8  # of one ray in one round, which bounds the work spent beyond its end
_FLYING = np.dtype([("ray", np.int32), ("taken", np.int32), ("following", np.int32)])


class SpooledBatch:
    """All its arrays stay on the disk between steps.

    Attributes:
        hits: For each ray its ending, or else how it misses.
        legs: By region, the rays to cast there in this round.
    """

    def __init__(self, spool: Spool, rays: np.ndarray, misses: Stretch) -> None:
        self.rays, self.hits = spool.keep(rays), misses
        self.legs: dict[int, Stretch] = {}
        self._spool = spool
        self._flying: Stretch | None = None
        self._routed: list[Stretch] = []  # the legs' rays and their places, by region

    @property
    def is_flying(self) -> bool:
        return self._flying is not None

    def launch(self, plan: RegionMap) -> NDArray[np.intp]:
        """Sets all rays off. Returns the regions that they start in."""
        flying = np.zeros(self.rays.size, _FLYING)
        flying["ray"] = np.arange(self.rays.size)
        self._flying = self._spool.keep(flying)
        return plan.regions_holding(self.rays.read()["origin"])

    def route(self, plan: RegionMap, is_open: NDArray[np.bool_]) -> None:
        """Sorts out the legs of this round."""
        self.legs = {}
        if self._flying is None:
            return
        flying = self._flying.read()
        rays = self.rays.read().take(flying["ray"])
        legs = plan.legs(rays, flying["taken"], is_open, _MOST_LEGS)
        flying["taken"] += np.bincount(legs.rays, minlength=len(flying))
        flying["following"] = legs.following
        self._flying.write(flying)
        order = np.argsort(legs.regions.astype(np.min_scalar_type(len(is_open))), kind="stable")
        by_region = self._spool.keep(rays.take(legs.rays[order]))
        self._routed = [by_region, self._spool.keep(order), self._spool.keep(legs.rays)]
        counts = np.bincount(legs.regions)
        edges = itertools.pairwise([0, *np.cumsum(counts[counts > 0]).tolist()])
        for region, (start, end) in zip(np.flatnonzero(counts).tolist(), edges, strict=True):
            self.legs[region] = by_region.part(start, end)

    def settle(self, found: Iterable[tuple[int, np.ndarray]]) -> np.ndarray:
        """Takes the hits of this round's legs by region. Returns the regions that come next."""
        if self._flying is None:
            return np.zeros(0, np.intp)
        flying, hits = self._flying.read(), self.hits.read()
        order, owners = (stretch.read() for stretch in self._routed[1:])
        endless = len(order)
        ending_legs = np.full(len(flying), endless)
        for region, records in found:
            status = records["status"]
            ends = np.flatnonzero((status == RayStatus.HIT) | (status == RayStatus.UNLOADED))
            legs = order[self.legs[region].start + ends]
            # Rays may have several legs in one region, so the earliest is found and then matched.
            np.minimum.at(ending_legs, owners[legs], legs)
            is_first = ending_legs[owners[legs]] == legs
            hits.put(flying["ray"][owners[legs[is_first]]], records.take(ends[is_first]))
        self.hits.write(hits)
        for stretch in (self._flying, *self._routed):
            stretch.path.unlink()
        flying = flying[(ending_legs == endless) & (flying["following"] >= 0)]
        self._flying = self._spool.keep(flying) if len(flying) else None
        return flying["following"]
