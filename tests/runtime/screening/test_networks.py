from types import SimpleNamespace

import numpy as np
import pytest

from funduscope.backends.probes import probes_for
from funduscope.bundle.manifest import GradingModel, Head, RiskCalibration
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


@pytest.mark.parametrize(
    ("chance", "likely", "named"),
    [
        (0.9, (0.7, 0.8), "myopia"),
        (0.9, (0.7, 0.95), "laser"),
        (0.9, (0.5, 0.8), None),
        (0.1, (1, 1), None),
    ],
)
def test_only_a_suspect_is_named_and_only_past_that_names_threshold(chance, likely, named):
    said = {"probabilities": [1 - chance, chance], "evidence": [[1]], "likely": likely}
    session = SimpleNamespace(
        task="dr",
        model=GradingModel.model_construct(likely={"myopia": 0.6, "laser": 0.9}),
        run=lambda crops: {name: np.array([values]) for name, values in said.items()},
    )
    (found,) = find(session, ["crop"], {"other_disease": Head("dr", "", RiskCalibration())})
    assert found["other_disease"].to_dict()["likely"] == named
