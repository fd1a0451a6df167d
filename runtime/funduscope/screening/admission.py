"""Which of a photograph's findings the gate's verdict lets count, and what to tell the operator."""

from collections.abc import Sequence
from dataclasses import replace

from funduscope.conditions import Condition
from funduscope.conditions.base import Crop, Macula
from funduscope.gate.problems import Caution, Problem
from funduscope.gate.verdict import Verdict
from funduscope.result.eyes import PhotoResult
from funduscope.screening.networks import Findings


def admit(
    photo: PhotoResult, verdict: Verdict, found: Findings, conditions: Sequence[Condition]
) -> PhotoResult:
    problems, warnings, kept = [], [], {c: f for c, f in found.items() if c in conditions}
    on_field = [condition for condition in conditions if condition.definition.crop is Crop.FIELD]
    if on_field and verdict.field_problem:
        # Bleeding and scars cloud a photograph. Sending that eye for a retake would only delay it.
        kept = {
            c: f for c, f in kept.items() if c not in on_field or c.definition.is_urgent(f.value)
        }
        if any(condition in kept for condition in on_field):
            warnings.append(Caution.POOR_QUALITY)
        else:
            problems.append(verdict.field_problem)
    on_macula = [c for c in kept if c.definition.macula is not Macula.NOT_NEEDED]
    if on_macula and not verdict.shows_macula:
        kept = {c: f for c, f in kept.items() if c.definition.macula is not Macula.TO_JUDGE}
        if any(kept[condition].refers for condition in on_macula if condition in kept):
            warnings.append(Caution.MACULA_NOT_VISIBLE)
        else:
            problems.append(Problem.MACULA_NOT_VISIBLE)
    if verdict.disc_problem and len(on_field) < len(conditions):
        problems.append(verdict.disc_problem)
    elif verdict.disc_problem and kept:  # nothing is judged on the disc, so it stops nothing
        warnings.append(Caution.DISC_NOT_VISIBLE)
    distinct = tuple(dict.fromkeys(problems))
    findings = {condition: kept[condition] for condition in Condition if condition in kept}
    return replace(
        photo, findings=findings, problems=distinct, warnings=tuple(warnings), unseen=verdict.unseen
    )
