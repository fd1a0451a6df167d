"""Group cases by image, eye and patient. In a group, the worst label meets the worst finding."""

from collections import defaultdict
from collections.abc import Callable, Hashable, Sequence

from funduscope.clinical import Eye
from funduscope.conditions import Condition
from funduscope.conditions.base import Finding
from funduscope.evaluation.screened import worst_labels
from funduscope.evaluation.validation.comparison import call_for
from funduscope.result.eyes import EyeResult
from funduscope_bench.accuracy.predictions import Case

Group = Sequence[Case]


def _grouped(cases: Sequence[Case], key: Callable[[Case], Hashable | None]) -> list[Group]:
    groups: dict[Hashable, list[Case]] = defaultdict(list)
    for index, case in enumerate(cases):
        groups[key(case) or index].append(case)
    return list(groups.values())


def by_level(cases: Sequence[Case]) -> dict[str, list[Group]]:
    return {
        "per_image": [[case] for case in cases],
        "per_eye": _grouped(cases, lambda c: c.row.eye and (c.row.person, c.row.eye)),
        "per_patient": _grouped(cases, lambda case: case.row.person),
    }


def _eyes(group: Group) -> list[Group]:
    return [own for eye in (*Eye, None) if (own := [c for c in group if c.row.eye is eye])]


def worst_label(group: Group, condition: Condition) -> int | None:
    """One healthy eye does not vouch for another that has no label."""
    eyes = [worst_labels([case.row for case in eye]) for eye in _eyes(group)]
    if call_for(eyes, condition) is None:
        return None
    return max(eye.values.get(condition, 0) for eye in eyes)


def worst_finding(group: Group, condition: Condition) -> Finding | None:
    """The worst eye's. As in a clinic, one clear eye does not clear another that has no result."""
    eyes = [EyeResult(tuple(c.photo for c in eye)).findings.get(condition) for eye in _eyes(group)]
    worst = max(filter(None, eyes), key=lambda f: (f.value, f.probability), default=None)
    return worst if worst and (worst.refers or all(eyes)) else None
