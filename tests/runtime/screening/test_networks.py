import pytest

from funduscope.backends.probes import probes_for
from funduscope.bundle.manifest import Head, RiskCalibration
from funduscope.errors import BackendError
from funduscope.screener import Screener
from funduscope.screening.networks import find


def probes(screener, task):
    """A healthy crop and a diseased one."""
    return list(probes_for(screener.bundle.graph(task))[:2])


def findings(session, crops, calibration):
    heads = {session.task: Head(session.task, "", calibration)}
    return [found[session.task] for found in find(session, crops, heads)]


@pytest.mark.parametrize("threshold", [0, 1])
def test_thresholds_at_either_end(screener, threshold):
    session, crops = screener.sessions["glaucoma"], probes(screener, "glaucoma")
    found = findings(session, crops, RiskCalibration(threshold=threshold))
    assert [finding.suspect for finding in found] == [not threshold] * 2


def test_closing_a_screener_closes_its_sessions():
    with Screener(backend="cpu") as screener:
        session, crops = screener.sessions["dr"], probes(screener, "dr")
    with pytest.raises(BackendError, match="closed"):
        session.run(crops)


def test_each_photograph_has_the_threshold_of_its_own_camera(screener):
    session, ill = screener.sessions["dr"], probes(screener, "dr")[1]
    heads = {"oedema": Head("dr", "oedema_", RiskCalibration(threshold=0))}
    found = find(session, [ill, ill], heads, [{}, {"oedema": RiskCalibration(threshold=1)}])
    assert [each["oedema"].suspect for each in found] == [True, False]
