import pytest

from funduscope.backends.probes import probes_for
from funduscope.bundle.manifest import GradeCalibration, Head, RiskCalibration
from funduscope.errors import BackendError
from funduscope.screener import Screener
from funduscope.screening.networks import find


def probes(screener, task):
    """A healthy crop and a diseased one."""
    return list(probes_for(screener.bundle.graph(task))[:2])


def findings(session, crops, calibration):
    heads = {session.task: Head(session.task, "", calibration)}
    return [found[session.task] for found in find(session, crops, heads)]


def rounded_and_exact(session, crops, prefix=""):
    name = f"{prefix}probabilities"
    return (each.run(crops)[name].astype(float) for each in (session, session.fp32))


@pytest.mark.parametrize(("threshold", "grade"), [("referable", 2), ("urgent", 3)])
def test_fp32_decides_a_grade_that_int8_would_tip(screener, threshold, grade):
    session, crops = screener.sessions["dr"], probes(screener, "dr")
    rounded, exact = rounded_and_exact(session, crops)
    between = (rounded[1, grade:].sum() + exact[1, grade:].sum()) / 2
    calibration = GradeCalibration(**{f"{threshold}_threshold": between})
    clear, close = findings(session, crops, calibration)
    assert (rounded[1, grade:].sum() > between) != (exact[1, grade:].sum() > between)
    assert (close.grade >= grade) == (exact[1, grade:].sum() > between)
    assert close.probabilities == pytest.approx(exact[1], abs=1e-5)
    assert clear.probabilities == pytest.approx(rounded[0], abs=1e-5)
    assert clear.probabilities != pytest.approx(exact[0], abs=1e-5)


def test_fp32_decides_a_suspect_that_int8_would_tip(screener):
    session, crops = screener.sessions["dr"], probes(screener, "dr")
    rounded, exact = (risks[:, 1] for risks in rounded_and_exact(session, crops, "oedema_"))
    between = (rounded[1] + exact[1]) / 2
    heads = {"oedema": Head("dr", "oedema_", RiskCalibration(threshold=between))}
    clear, close = (each["oedema"] for each in find(session, crops, heads))
    assert close.suspect == (exact[1] > between) != (rounded[1] > between)
    assert (clear.probability, close.probability) == pytest.approx((rounded[0], exact[1]), abs=1e-6)


@pytest.mark.parametrize("threshold", [0, 1])
def test_thresholds_at_either_end(screener, threshold):
    session, crops = screener.sessions["glaucoma"], probes(screener, "glaucoma")
    found = findings(session, crops, RiskCalibration(threshold=threshold))
    assert [finding.suspect for finding in found] == [not threshold] * 2


def test_closing_a_screener_closes_its_fp32_sessions():
    with Screener(backend="cpu") as screener:
        exact, crops = screener.sessions["dr"].fp32, probes(screener, "dr")
    with pytest.raises(BackendError, match="closed"):
        exact.run(crops)


def test_a_close_call_is_one_near_the_threshold_of_that_photographs_camera(screener):
    session, ill = screener.sessions["dr"], probes(screener, "dr")[1]
    rounded, exact = (risks[0, 1] for risks in rounded_and_exact(session, [ill], "oedema_"))
    heads = {"oedema": Head("dr", "oedema_", RiskCalibration(threshold=0))}
    own = {"oedema": RiskCalibration(threshold=(rounded + exact) / 2)}
    shipped, close = (each["oedema"] for each in find(session, [ill, ill], heads, [{}, own]))
    assert (shipped.probability, close.probability) == pytest.approx((rounded, exact), abs=1e-6)
    assert (shipped.suspect, close.suspect) == (True, exact > rounded)
