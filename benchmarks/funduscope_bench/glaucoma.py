"""The glaucoma part of an accuracy report."""

from collections import defaultdict
from collections.abc import Iterable, Sequence
from typing import Any

from funduscope.evaluation.metrics import Metrics, binary_metrics, share
from funduscope.findings import EyeResult
from funduscope_bench.predictions import Case


def glaucoma_report(cases: Sequence[Case], eyes: Iterable[Sequence[Case]]) -> dict[str, Any]:
    """`share_flagged` needs no labels: it shows how many referrals a clinic would get."""
    patients: dict[object, list[Case]] = defaultdict(list)
    for index, case in enumerate(cases):
        patients[(case.row.folder, case.row.patient) if case.row.patient else index].append(case)
    ill = [case for case in cases if case.row.glaucoma and case.row.stage]
    return {
        "per_image": _figures([case] for case in cases),
        "per_eye": _figures(eyes),
        "per_patient": _figures(patients.values()),
        "sensitivity_by_stage": {
            stage: _figures([case] for case in ill if case.row.stage == stage)["sensitivity"]
            for stage in sorted({str(case.row.stage) for case in ill})
        },
    }


def _figures(groups: Iterable[Sequence[Case]]) -> Metrics:
    """In each group, the worst label stands against the highest risk."""
    pairs = [
        (
            max(
                (case.row.glaucoma for case in group if case.row.glaucoma is not None), default=None
            ),
            EyeResult(tuple(case.photo for case in group)).glaucoma,
        )
        for group in groups
    ]
    scored = [(truth, found) for truth, found in pairs if truth is not None and found]
    return {
        "count": len(pairs),
        "share_with_result": share([found is not None for _, found in pairs]),
        "share_flagged": share([found.suspect for _, found in pairs if found]),
        **binary_metrics(
            [truth for truth, _ in scored],
            [found.probability for _, found in scored],
            [found.suspect for _, found in scored],
        ),
    }
