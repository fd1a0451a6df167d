import pytest

from funduscope.system.parallel import ordered_map


def test_results_come_in_order_and_work_stays_just_ahead():
    taken = []
    items = (taken.append(number) or number for number in range(100))
    for position, square in enumerate(ordered_map(lambda n: n * n, items, 3)):
        assert square == position**2
        assert len(taken) <= position + 7
    assert position == 99


def test_an_error_reaches_the_caller():
    with pytest.raises(ZeroDivisionError):
        list(ordered_map(lambda n: 1 / n, range(-5, 5), 2))
