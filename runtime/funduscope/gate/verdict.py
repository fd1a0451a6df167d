"""Decide from the gate's reading and the plain measurements what a photograph is good for."""

import math
from dataclasses import dataclass, replace

from funduscope.bundle.manifest import GateLimits
from funduscope.clinical import Eye
from funduscope.gate.measurements import Measurements, measure_disc, measure_light
from funduscope.gate.problems import Problem
from funduscope.gate.reading import DISC_TO_FOVEA, Reading
from funduscope.photo.field import FieldOfView
from funduscope.system.arrays import Pixels

# Limits that refuse a photograph by themselves. Each lies beyond what gradable validation
# photographs from five sources measure, which is given after it.
_BLACK = 29  # brightness from 30
_WHITE = 225  # green to 204
_GREY = 0.03  # chroma from 0.1
_NOT_RED = 0.5  # red from 0.9; this refuses red-free and false-colour images
_FEATURELESS = 0.006  # detail from 0.008
_BUSY = 0.13  # detail to 0.12; applied only where no landmark is found
_GRAINY = 1  # sharpness to 0.6 where none is found, and applied likewise
_SOFT = 0.27  # sharpness from 0.28 in 99%; a blur of 0.4% of the field falls below it
_CLOSE_UP = 0.19  # disc radius to 0.19 where the macula shows too
# A wide-field scanner gives next to no blue. A flash that does so gives little green either.
_TWO_LASERS = ((0.03, 0.45), (0.1, 0.8))  # blue to green under, with green to red over

# Limits that refuse the disc alone. Between them they take 4% of the validation discs that the
# network passes.
_BLACK_DISC = 64  # brightness
_WHITE_DISC = 240  # green
_FLAT_DISC = 0.18  # contrast

# Limits that only name the cause of a refusal.
_DIM = 50
_GLARING = 190
_SHADOWED = 0.2
_NO_COLOUR, _DYE = 0.005, 0.03  # chroma and detail: vessels in grey, not a black frame
_PRINTED = 0.05  # detail that a white page has and a washed-out retina does not

_FAINT_FOVEA = 0.04  # a heatmap peak that counts only where the disc says the fovea should be
_BLACK_MACULA = 16  # a small pupil's shadow, in which no lesion could show
# The same shadow under a veil of scattered light. EyeQ's good photographs measure from 0.55, and
# the limit stays well short of that, since a darkly pigmented macula returns little light too.
_SHADED_MACULA = 0.27


@dataclass(frozen=True)
class Verdict:
    field_problem: Problem | None  # stops retinopathy grading
    disc_problem: Problem | None  # stops any judgement of the disc
    shows_macula: bool = False
    legible: bool = False  # clear, or nearly: severe disease would still show
    unseen: bool = False  # it may show a retina, but not in a form that can be judged


def judge(
    reading: Reading,
    measured: Measurements,
    field: FieldOfView,
    diameter: float,
    limits: GateLimits,
) -> Verdict:
    if not field.alone:  # grading one of two retinas would leave the other unseen
        return Verdict(Problem.NOT_FUNDUS, Problem.NOT_FUNDUS, unseen=True)
    if _is_wide_field(reading, measured, limits):  # blurred or not, no retake replaces it
        return Verdict(Problem.WIDE_FIELD, Problem.WIDE_FIELD, unseen=True)
    if problem := _fatal_problem(reading, measured, diameter, limits):
        unseen = problem is Problem.NOT_FUNDUS and _in_retinal_colours(measured)
        return Verdict(problem, problem, unseen=unseen)
    disc = reading.disc
    disc_clear = (
        disc.confidence >= limits.disc
        and reading.disc_clear >= limits.disc_clear
        and _depth(field, disc.x, disc.y) >= 0.8 * reading.disc_radius
    )
    disc_problem = None if disc_clear else Problem.DISC_NOT_VISIBLE
    shows_macula = _shows_macula(reading, measured, field, limits)
    if not shows_macula and reading.disc_radius > _CLOSE_UP:
        # The grader knows whole fields only, and takes a magnified disc's vessels for lesions.
        return Verdict(Problem.MACULA_NOT_VISIBLE, disc_problem)
    clear = reading.field_clear >= limits.field_clear
    legible = clear or reading.field_clear >= limits.field_legible
    return Verdict(None if clear else _cause(measured), disc_problem, shows_macula, legible)


def check_disc_exposure(
    verdict: Verdict, reading: Reading, crop: Pixels, limits: GateLimits
) -> Verdict:
    """The network finds a black or washed-out disc by its vessels, but no cup shows in one."""
    found = reading.disc.confidence >= limits.disc
    if not found or verdict.disc_problem not in (None, Problem.DISC_NOT_VISIBLE):
        return verdict
    disc = measure_disc(crop, reading.disc.x, reading.disc.y, reading.disc_radius)
    spoilt = disc.brightness < _BLACK_DISC or disc.green > _WHITE_DISC or disc.contrast < _FLAT_DISC
    if not (spoilt or verdict.disc_problem):
        return verdict
    burnt = disc.green > _GLARING and disc.brightness > _WHITE_DISC
    return replace(
        verdict, disc_problem=Problem.DISC_OVEREXPOSED if burnt else Problem.DISC_NOT_VISIBLE
    )


def check_macula_light(verdict: Verdict, reading: Reading, crop: Pixels, mask: Pixels) -> Verdict:
    """The network takes a small pupil's shadow for the fovea, since both are dark spots."""
    if not verdict.shows_macula:
        return verdict
    light = measure_light(crop, mask, reading.fovea.x, reading.fovea.y, 2 * reading.disc_radius)
    return replace(verdict, shows_macula=light >= _SHADED_MACULA)


def _fatal_problem(
    reading: Reading, measured: Measurements, diameter: float, limits: GateLimits
) -> Problem | None:
    if measured.chroma < _NO_COLOUR and measured.detail > _DYE:
        return Problem.NOT_FUNDUS  # an angiogram, which is often dark too
    if measured.brightness < _BLACK:
        return Problem.TOO_DARK
    if measured.green > _WHITE and measured.detail < _PRINTED:
        return Problem.TOO_BRIGHT
    anchored = reading.disc.confidence >= limits.disc or reading.fovea.confidence >= limits.fovea
    textured = not anchored and (measured.detail > _BUSY or measured.sharpness > _GRAINY)
    if reading.fundus < limits.fundus or not _in_retinal_colours(measured) or textured:
        return Problem.NOT_FUNDUS
    if diameter < limits.diameter:
        return Problem.LOW_RESOLUTION
    if measured.detail < _FEATURELESS or measured.sharpness < _SOFT or measured.green > _WHITE:
        return _cause(measured)
    if not anchored:  # whatever else it shows, nothing is graded without a disc or a fovea
        clear = reading.field_clear >= limits.field_clear
        return Problem.MACULA_NOT_VISIBLE if clear else _cause(measured)
    return None


def _is_wide_field(reading: Reading, measured: Measurements, limits: GateLimits) -> bool:
    lit = measured.brightness >= _BLACK and measured.chroma >= _GREY
    two_lasers = _in_retinal_colours(measured) and any(
        measured.blue_to_green < blue and measured.green_to_red > green
        for blue, green in _TWO_LASERS
    )
    return lit and (two_lasers or reading.wide_field >= limits.wide_field)


def _in_retinal_colours(measured: Measurements) -> bool:
    return measured.chroma >= _GREY and measured.red >= _NOT_RED


def _shows_macula(
    reading: Reading, measured: Measurements, field: FieldOfView, limits: GateLimits
) -> bool:
    disc, fovea, radius = reading.disc, reading.fovea, reading.disc_radius
    # Disease can all but erase the fovea's dark spot, but not move it from beside the disc.
    temporal = -1 if reading.side is Eye.RIGHT else 1
    in_place = fovea.distance_to(disc.x + temporal * DISC_TO_FOVEA * radius, disc.y) < 2 * radius
    return (
        fovea.confidence >= (_FAINT_FOVEA if in_place else limits.fovea)
        and _depth(field, fovea.x, fovea.y) >= radius
        and measured.brightness_at(fovea.x, fovea.y) >= _BLACK_MACULA
    )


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
