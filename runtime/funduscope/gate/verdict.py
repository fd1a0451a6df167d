"""Decide from the gate's reading and the plain measurements what a photograph is good for."""

import math
from dataclasses import dataclass

from funduscope.clinical import Eye
from funduscope.gate.measurements import Measurements
from funduscope.gate.reading import DISC_TO_FOVEA, Reading
from funduscope.manifest import GateLimits
from funduscope.photo.field import FieldOfView
from funduscope.problems import Problem

# Limits that refuse a photograph by themselves.
_BLACK = 14
_WHITE = 240
_GREY = 0.03
_FEATURELESS = 0.002

# Limits that only name the cause once the network has refused.
_DIM = 50
_GLARING = 190
_SHADOWED = 0.2

_MACULA_RADIUS = 1.0  # disc radii of retina that must show around the fovea


@dataclass(frozen=True)
class Verdict:
    field_problem: Problem | None  # stops retinopathy grading
    disc_problem: Problem | None  # stops any judgement of the disc
    shows_macula: bool = False


def judge(
    reading: Reading,
    measured: Measurements,
    field: FieldOfView,
    diameter: float,
    limits: GateLimits,
) -> Verdict:
    if problem := _fatal_problem(reading, measured, diameter, limits):
        return Verdict(problem, problem)
    disc, fovea, radius = reading.disc, reading.fovea, reading.disc_radius
    disc_found = disc.confidence >= limits.disc
    fovea_found = fovea.confidence >= limits.fovea
    clear = reading.field_clear >= limits.field_clear
    if clear and not disc_found and not fovea_found:  # no landmark anchors it to a retina's centre
        return Verdict(Problem.MACULA_NOT_VISIBLE, Problem.DISC_NOT_VISIBLE)

    # Disease can erase the fovea's dark spot, but not move it from beside the disc.
    temporal = -1 if reading.side is Eye.RIGHT else 1
    beside_disc = disc.x + temporal * DISC_TO_FOVEA * radius, disc.y
    macula = (fovea.x, fovea.y) if fovea_found else beside_disc
    disc_clear = (
        disc_found
        and reading.disc_clear >= limits.disc_clear
        and _depth(field, disc.x, disc.y) >= 0.8 * radius
    )
    return Verdict(
        field_problem=None if clear else _cause(measured),
        disc_problem=None if disc_clear else Problem.DISC_NOT_VISIBLE,
        shows_macula=_depth(field, *macula) >= _MACULA_RADIUS * radius,
    )


def _fatal_problem(
    reading: Reading, measured: Measurements, diameter: float, limits: GateLimits
) -> Problem | None:
    if measured.brightness < _BLACK:
        return Problem.TOO_DARK
    featureless = measured.detail < _FEATURELESS
    if measured.green > _WHITE and (featureless or reading.fundus >= limits.fundus):
        return Problem.TOO_BRIGHT
    if reading.fundus < limits.fundus or measured.chroma < _GREY:
        return Problem.NOT_FUNDUS
    if diameter < limits.diameter:
        return Problem.LOW_RESOLUTION
    return _cause(measured) if featureless else None


def _cause(measured: Measurements) -> Problem:
    if measured.brightness < _DIM:
        return Problem.TOO_DARK
    if measured.green > _GLARING:
        return Problem.TOO_BRIGHT
    return Problem.POOR_QUALITY if measured.shadow > _SHADOWED else Problem.BLURRED


def _depth(field: FieldOfView, x: float, y: float) -> float:
    """How far a position lies inside the field's rim and cuts, in radii."""
    left, top = field.to_unit(*field.box[:2])
    right, bottom = field.to_unit(*field.box[2:])
    return min(1 - math.hypot(x, y), x - left, right - x, y - top, bottom - y)
