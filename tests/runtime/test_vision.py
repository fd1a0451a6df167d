import math

import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from funduscope import Eye, FunduscopeError
from funduscope.vision import Scale, Symptoms, Vision, entered_vision, parse_acuity, parse_pressure


@pytest.mark.parametrize(
    ("text", "scale", "written", "logmar"),
    [
        ("6/18", None, "6/18", 0.477),
        (" 20 / 40 ", Scale.LOGMAR, "20/40", 0.301),
        ("6/7,5", None, "6/7.5", 0.097),
        ("6/12-2", None, "6/12-2", 0.341),
        ("8/10", None, "8/10", 0.097),
        ("\uff16/\uff19", None, "6/9", 0.176),
        ("0,33", Scale.DECIMAL, "0.33 decimal", 0.481),
        ("1", Scale.DECIMAL, "1.0 decimal", 0),
        ("1", Scale.LOGMAR, "1.0 logMAR", 1),
        ("\u22120.1", Scale.LOGMAR, "-0.1 logMAR", -0.1),
        ("0.1 LogMAR", Scale.DECIMAL, "0.1 logMAR", 0.1),
        ("cf", None, "CF", 2.1),
        ("NLP", None, "NPL", 3),
        ("Unable", None, "unable", None),
    ],
)
def test_acuity_is_read(text, scale, written, logmar):
    acuity = parse_acuity(text, scale)
    assert (acuity.written, acuity.logmar) == (written, logmar)
    assert parse_acuity(written) == acuity


@pytest.mark.parametrize("scale", [None, Scale.METRES, Scale.FEET])
def test_a_bare_number_takes_a_scale(scale):
    with pytest.raises(FunduscopeError, match="decimal or logMAR"):
        parse_acuity("0.1", scale)


@pytest.mark.parametrize(
    "text", ["", "6", "0", "-1", "12/6", "18/6", "60/20", "6/0", "0/6", "6/1", "6/", "nan", "N6"]
)
def test_a_slip_is_refused(text):
    with pytest.raises(FunduscopeError, match="write it as 6/18"):
        parse_acuity(text, Scale.DECIMAL)


@pytest.mark.parametrize("scale", Scale)
def test_a_chart_runs_from_best_to_worst(scale):
    *measured, unable = (parse_acuity(line, scale).logmar for line in scale.lines)
    assert (measured, unable) == (sorted(set(measured)), None)


@settings(derandomize=True, max_examples=400, deadline=None)
@given(st.text("0126/.,-+ ", max_size=7) | st.text(max_size=6), st.sampled_from(Scale))
def test_any_text_is_refused_or_reads_back_the_same(text, scale):
    try:
        acuity = parse_acuity(text, scale)
    except FunduscopeError:
        return
    assert math.isfinite(acuity.logmar)
    assert parse_acuity(acuity.written) == acuity


def test_pressure():
    assert [parse_pressure(text) for text in ("24", "17,5 mmHg")] == [24, 17.5]
    for text in ("0", "240", "-5", "high", "nan"):
        with pytest.raises(FunduscopeError, match="from 1 to 90"):
            parse_pressure(text)


def test_what_was_skipped_is_reported_as_not_measured():
    assert Vision().lines() == ["Vision: not measured."]
    vision = entered_vision({Eye.LEFT: "HM", Eye.RIGHT: " "}, Symptoms.NONE, {Eye.RIGHT: "18"})
    assert vision.lines() == [
        "Vision: right eye not measured; left eye hand movements.",
        "No new symptoms.",
        "Eye pressure: right eye 18 mmHg; left eye not measured.",
    ]
