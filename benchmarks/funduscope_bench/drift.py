"""Simulate a camera's control charts: how soon a change is caught, and how often none is there."""

import numpy as np
from rich.table import Table
from scipy.special import expit, logit

from funduscope.evaluation.control_chart import WINDOW, control_chart
from funduscope.system.console import number_table
from funduscope_bench.context import machine_context
from funduscope_bench.report import Report

_CHANGES = {  # the usual share, and what it becomes
    "referred": (0.20, (0.05, 0.10, 0.30, 0.40, 0.60)),
    "refused": (0.05, (0.10, 0.15, 0.30, 0.90)),
    "overruled": (0.15, (0.30, 0.50)),
}
_HISTORIES = (200, 1000)  # patients before the change
_FOLLOWED = 1000  # patients after it
_STEADY = 5000  # patients with no change, from a camera's first
_DAY = 20  # patients
_UNEVEN = 0.4  # the standard deviation of a day's log-odds: 20% becomes 10% to 35%


def measure_drift(runs: int) -> Report:
    rng = np.random.default_rng(0)
    return machine_context("numpy", "scipy") | {
        "runs": runs,
        "changes": [
            {"measure": name, "usual": usual, "becomes": changed, "history": history}
            | _delays(rng, runs, usual, changed, history)
            for name, (usual, changes) in _CHANGES.items()
            for changed in changes
            for history in _HISTORIES
        ],
        "false_notices_per_10000": {
            name: {
                days: _false_notices(rng, runs, usual, spread)
                for days, spread in (("even_days", 0), ("uneven_days", _UNEVEN))
            }
            for name, (usual, _changes) in _CHANGES.items()
        },
    }


def _delays(
    rng: np.random.Generator, runs: int, usual: float, changed: float, history: int
) -> Report:
    """Patients until a point lies outside on the side of the change. None is for too many."""
    delays = []
    for _run in range(runs):
        chances = np.repeat([usual, changed], [history, _FOLLOWED])
        points = control_chart(rng.random(len(chances)) < chances, _FOLLOWED)
        beyond = points.count > points.high if changed > usual else points.count < points.low
        delays.append(float(beyond.argmax() + 1) if beyond.any() else np.inf)
    median, most = (
        int(delay) if np.isfinite(delay) else None
        for delay in np.quantile(delays, [0.5, 0.9], method="higher")
    )
    return {"median": median, "nine_in_ten": most, "caught": float(np.isfinite(delays).mean())}


def _false_notices(rng: np.random.Generator, runs: int, usual: float, spread: float) -> float:
    """Points outside that follow each other within a window are one notice, as in the kiosk."""
    notices = 0
    for _run in range(runs):
        chances = np.repeat(expit(logit(usual) + rng.normal(0, spread, _STEADY // _DAY)), _DAY)
        outside = np.flatnonzero(control_chart(rng.random(_STEADY) < chances).outside)
        notices += int((np.diff(outside, prepend=-np.inf) > WINDOW).sum())
    return round(10_000 * notices / (runs * _STEADY), 2)


def drift_tables(report: Report) -> list[Table]:
    never = f"over {_FOLLOWED}"
    caught = (
        [
            f"{each['measure']}, {each['usual']:.0%} to {each['becomes']:.0%}",
            each["history"],
            each["median"] or never,
            each["nine_in_ten"] or never,
            f"{each['caught']:.0%}",
        ]
        for each in report["changes"]
    )
    false = (
        [name, *(f"{rate:.2f}" for rate in rates.values())]
        for name, rates in report["false_notices_per_10000"].items()
    )
    header = ["Change", "Patients before", "Median delay", "Nine in ten", f"Within {_FOLLOWED}"]
    return [
        number_table(header, caught),
        number_table(["False notices in 10,000 patients", "Even days", "Uneven days"], false),
    ]
