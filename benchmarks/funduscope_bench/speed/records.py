"""The records in a busy clinic: searches in a large store, and memory over a long day."""

import gc
import random
import statistics
import time
from collections.abc import Callable
from datetime import date, timedelta
from functools import partial
from typing import Any

import psutil
from rich import box
from rich.table import Table

from funduscope.clinic.follow_up import work_list
from funduscope.clinic.visits import archive, exports, history
from funduscope.clinic.visits.draft import Draft
from funduscope.clinic.visits.history import Query
from funduscope.clinical import Eye, Outcome
from funduscope.intervals import STANDARD
from funduscope.photo.files.source import PhotoFile
from funduscope.photo.sample import sample_photo
from funduscope.records.patient import Patient
from funduscope.records.visit import Visit, new_id
from funduscope.screener import Screener
from funduscope.store import Store, throwaway_store
from funduscope.system.progress import track
from funduscope.system.storage import sha256
from funduscope_bench.context import context

_ACTOR = "bench"
_RUNS = 7
_YEARS = 10
_OUTCOME_SHARES = (0.03, 0.17, 0.08, 0.72)
_NAMES = ("Ana", "José", "Wei", "Olga", "Amara", "Ravi", "Zoë", "Yusuf", "Mei", "Ivan")


def measure_records(screener: Screener, stored: int, patients: int) -> dict[str, Any]:
    """Everything happens in a temporary folder, never in the clinic's records."""
    with throwaway_store() as store:
        _fill(store, _see_patient(screener, store, 0), stored - 1)
        today = date.today()
        queries: dict[str, Callable[[], object]] = {
            "latest visits": partial(history.search, store, Query()),
            "one patient": partial(history.search, store, Query(patient_id="P0000007")),
            "part of an ID": partial(history.search, store, Query(text="0012")),
            "a common name": partial(history.search, store, Query(text="jose")),
            "a letter that all share": partial(history.search, store, Query(text="p")),
            "a year's referrals": partial(
                history.search, store, Query(since=today - timedelta(365), outcome=Outcome.REFER)
            ),
            "review queue": partial(history.review_queue, store),
            "due for recall": partial(history.due_for_recall, store, today),
            "work list": partial(work_list.work_list, store, today),
            "trends": partial(history.trends, store, today - timedelta(365 * _YEARS)),
        }
        timings = {name: _time(query) for name, query in queries.items()}
        memory = {}
        for number in track(range(1, patients + 1), "Screening", patients):
            _see_patient(screener, store, number)
            if number % max(1, patients // 10) == 0:
                gc.collect()
                memory[str(number)] = round(psutil.Process().memory_info().rss / 1e6, 1)
    return context(screener) | {
        "kind": "records",
        "visits": stored,
        "queries_ms": timings,
        "memory_mb_after_patient": memory,
    }


def _see_patient(screener: Screener, store: Store, number: int) -> Visit:
    """What the kiosk does for a visit, without its page."""
    draft = Draft(screener, store, f"today-{number}", _ACTOR)
    for eye in Eye:
        photo = sample_photo(eye)
        # Bytes after a JPEG's end make it another file, which no other patient has.
        draft.add(eye, PhotoFile(photo.name, photo.data + str(number).encode()))
    visit = draft.save()
    exports.pdf(store, visit.id, _ACTOR)
    return visit


def _fill(store: Store, template: Visit, count: int) -> None:
    """Made-up visits, about two to a patient, with every row that a real one has but no files.

    No referral is ever followed up, which makes the work list as long as it can be.
    """
    rng = random.Random(0)
    names = list(archive.StoredFiles(store, template.id))
    waits = (STANDARD.proliferative, STANDARD.moderate, None, STANDARD.none)
    screenings = [
        template.screening.model_copy(update={"outcome": outcome, "interval": wait})
        for outcome, wait in zip(Outcome, waits, strict=True)
    ]
    with store.writing() as db:
        for number in track(range(count), "Storing", count):
            who = rng.randrange(count // 2 + 1)
            visit = Visit(
                id=new_id(),
                patient=Patient(
                    id=f"P{who:07}", name=f"{_NAMES[who % 10]} {_NAMES[who // 10 % 10]}"
                ),
                time=template.time - timedelta(365 * _YEARS * (1 - number / count)),
                screening=rng.choices(screenings, _OUTCOME_SHARES)[0],
            )
            archive.insert(db, visit, {name: sha256(rng.randbytes(8)) for name in names}, _ACTOR)


def _time(query: Callable[[], object]) -> dict[str, float]:
    times = []
    for _ in range(_RUNS):
        started = time.perf_counter()
        query()
        times.append(round(1000 * (time.perf_counter() - started), 1))
    return {"median": statistics.median(times), "slowest": max(times)}


def records_table(report: dict[str, Any]) -> Table:
    table = Table(f"With {report['visits']:,} visits", "Median", "Slowest", box=box.SIMPLE_HEAD)
    for name, times in report["queries_ms"].items():
        table.add_row(name, f"{times['median']:.1f} ms", f"{times['slowest']:.1f} ms")
    for number, megabytes in report["memory_mb_after_patient"].items():
        table.add_row(f"memory after patient {number}", f"{megabytes:.0f} MB")
    return table
