from datetime import date

import pytest

from funduscope.intervals import SAME_DAY, Interval, Intervals, Unit


@pytest.mark.parametrize(
    ("given", "text", "deadline", "months"),
    [
        ((0, 2, Unit.WEEKS), "under 2 weeks", date(2026, 1, 15), 0),
        ((0, 14, Unit.DAYS), "under 2 weeks", date(2026, 1, 15), 0),
        ((1, 3, Unit.DAYS), "1 to 3 days", date(2026, 1, 4), 0),
        ((4, 13, Unit.WEEKS), "4 to 13 weeks", date(2026, 4, 2), 2),
        ((12, 24, Unit.MONTHS), "1 to 2 years", date(2028, 1, 1), 24),
    ],
)
def test_each_unit(given, text, deadline, months):
    """A program that reads `latest` as months must never wait longer than was meant."""
    interval = Interval.of(*given)
    assert (str(interval), interval.latest) == (text, months)
    assert interval.deadline(date(2026, 1, 1)) == deadline
    assert Interval.model_validate_json(interval.model_dump_json()) == interval
    assert Interval.model_validate(interval.to_dict()) == interval


def test_months_are_stored_as_they_always_were():
    assert Interval(latest=3).model_dump() == {"earliest": 0, "latest": 3}


@pytest.mark.parametrize(
    ("given", "cause"),
    [
        ({"proliferative": Interval.of(0, 15, Unit.WEEKS)}, "cannot wait longer"),
        ({"vision": SAME_DAY}, "cannot end at 0"),
        ({"vision": {"latest": 0}}, "cannot end at 0"),
        ({"vision": {"earliest": 3, "latest": 2, "unit": "days"}}, "before it starts"),
        ({"vision": {"latest": 1.5, "unit": "weeks"}}, "valid integer"),
    ],
)
def test_what_makes_no_sense_is_refused(given, cause):
    with pytest.raises(ValueError, match=cause):
        Intervals(**given)
