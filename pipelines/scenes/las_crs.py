"""Finds a LAS file's coordinate system, with the units that laspy passes over in GeoTIFF's keys."""

from __future__ import annotations

import enum
import warnings
from typing import TYPE_CHECKING

from pipelines.scenes.frame import checked_crs
from pipelines.support.errors import DamageWarning
from pipelines.support.extras import scenes_library

if TYPE_CHECKING:
    import laspy
    from pyproj import CRS

_UNITS = {9001: ("metre", 1.0), 9002: ("foot", 0.3048), 9003: ("US survey foot", 1200 / 3937)}
_EPSG_CODES = range(1024, 32767)  # any other stands for a system of the file's own


class _Key(enum.IntEnum):
    MODEL = 1024  # 1 is a projection
    PROJECTED_SYSTEM = 3072
    LEVEL_UNIT = 3076
    VERTICAL_SYSTEM = 4096
    VERTICAL_UNIT = 4099


def las_crs(header: laspy.LasHeader) -> tuple[CRS | None, float]:
    """Returns a file's horizontal system and its scale of height, from its WKT or else its keys."""
    middle, records = (header.mins + header.maxs) / 2, [*header.vlrs, *(header.evlrs or ())]
    if crs := _first_crs([record for record in records if hasattr(record, "string")]):
        return checked_crs(crs, middle)
    directories = [record for record in records if hasattr(record, "geo_keys")]
    keys = {key.id: key.value_offset for record in directories for key in record.geo_keys}
    crs = _first_crs(directories)
    is_projected = keys.get(_Key.MODEL) == 1 or _Key.PROJECTED_SYSTEM in keys
    if is_projected and not (crs and crs.is_projected):  # laspy then gives the datum
        crs = None
    if (crs is None or crs.is_projected) and keys.get(_Key.LEVEL_UNIT) in _UNITS:
        crs = _in_unit(crs, *_UNITS[keys[_Key.LEVEL_UNIT]])
    crs, rise = checked_crs(crs, middle)
    if crs and (metres := _vertical_unit(keys)):
        rise = metres / crs.axis_info[0].unit_conversion_factor
    return crs, 1.0 if abs(rise - 1) < 1e-9 else rise


def _first_crs(records: list[laspy.VLR]) -> CRS | None:
    try:
        found = (record.parse_crs() for record in records if hasattr(record, "parse_crs"))
        return next(filter(None, found), None)
    except scenes_library("pyproj").exceptions.CRSError as error:
        message = f"a coordinate system that cannot be read is passed over: {error}"
        warnings.warn(message, DamageWarning, stacklevel=2)
        return None


def _in_unit(crs: CRS | None, name: str, metres: float) -> CRS:
    """Returns a projection with its axes in a unit. Without one, it returns just that unit."""
    pyproj = scenes_library("pyproj")
    if crs is None:
        return pyproj.CRS.from_wkt(f'LOCAL_CS["unknown",UNIT["{name}",{metres!r}]]')
    if abs(crs.axis_info[0].unit_conversion_factor - metres) < 1e-9:
        return crs
    described = (crs.sub_crs_list[0] if crs.is_compound else crs).to_json_dict()
    described.pop("id", None)
    for axis in described["coordinate_system"]["axis"]:
        axis["unit"] = {"type": "LinearUnit", "name": name, "conversion_factor": metres}
    return pyproj.CRS.from_json_dict(described)


def _vertical_unit(keys: dict[int, int]) -> float | None:
    """Returns the metres in a unit of height, if the keys state them."""
    if keys.get(_Key.VERTICAL_UNIT) in _UNITS:
        return _UNITS[keys[_Key.VERTICAL_UNIT]][1]
    pyproj, code = scenes_library("pyproj"), keys.get(_Key.VERTICAL_SYSTEM, 0)
    if code not in _EPSG_CODES:
        return None
    try:
        return pyproj.CRS.from_epsg(code).axis_info[-1].unit_conversion_factor
    except pyproj.exceptions.CRSError:  # old files have a datum's code here
        return None
