import pytest

from funduscope import Condition, Grade, Problem
from funduscope.conditions.base import Suspicion
from funduscope.conditions.retinopathy import DrFinding
from funduscope.gate.verdict import Verdict
from funduscope.result.eyes import EyeResult, PhotoResult
from funduscope.screening.admission import admit

ON_FIELD = (Condition.DR, Condition.OEDEMA, Condition.OTHER_DISEASE)
CLEAR, NO_MACULA = Verdict(None, None, True, True), Verdict(None, None, False, True)
HAZY = Verdict(Problem.BLURRED, None, True, True)


@pytest.mark.parametrize(
    ("verdict", "found", "settled", "problems", "warnings"),
    [
        (CLEAR, (0, False, False), "dr oedema other_disease", "", ""),
        (NO_MACULA, (0, False, False), "", "macula_not_visible", ""),
        (NO_MACULA, (0, True, False), "", "macula_not_visible", ""),
        (NO_MACULA, (0, False, True), "other_disease", "", "macula_not_visible"),
        (NO_MACULA, (2, False, False), "dr", "", "macula_not_visible"),
        (HAZY, (2, True, True), "", "blurred", ""),
        (HAZY, (3, False, False), "dr", "", "poor_quality"),
    ],
)
def test_what_counts(verdict, found, settled, problems, warnings):
    grade, *suspects = found
    findings = (DrFinding(Grade(grade), (0.2,) * 5), *(Suspicion(0.5, each) for each in suspects))
    photo = admit(
        PhotoResult("x", None), verdict, dict(zip(ON_FIELD, findings, strict=True)), ON_FIELD
    )
    given = (EyeResult((photo,)).findings, photo.problems, photo.warnings)
    assert [" ".join(each) for each in given] == [settled, problems, warnings]
