"""The records in a busy clinic: searches in a large store, and memory over a long day."""

import gc
import random
import statistics
import time
from collections.abc import Callable
from datetime import date, timedelta
from functools import partial
from pathlib import Path
from typing import Any

import psutil
from rich import box
from rich.table import Table

from funduscope.clinic.follow_up import work_list
from funduscope.clinic.models import Call
from funduscope.clinic.service import Clinic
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
from funduscope.system.spreadsheet import csv_bytes
from funduscope.system.storage import sha256
from funduscope_bench.context import context

_ACTOR = "bench"
_RUNS = 7
_YEARS = 10
_OUTCOME_SHARES = (0.03, 0.17, 0.08, 0.72)
_NAMES = ("Ana", "José", "Wei", "Olga", "Amara", "Ravi", "Zoë", "Yusuf", "Mei", "Ivan")


def measure_records(screener: Screener, stored: int, patients: int, listed: int) -> dict[str, Any]:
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
        timings = {name: timed(query) for name, query in queries.items()}
        register = measure_register(store, listed) if listed else None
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
        "register": register,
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
                patient=Patient(id=f"P{who:07}", name=_name_of(who)),
                time=template.time - timedelta(365 * _YEARS * (1 - number / count)),
                screening=rng.choices(screenings, _OUTCOME_SHARES)[0],
            )
            archive.insert(db, visit, {name: sha256(rng.randbytes(8)) for name in names}, _ACTOR)


def measure_register(store: Store, count: int) -> dict[str, Any]:
    """The patients on record, and made-up others. Half were never screened."""
    rng, register, today = random.Random(0), Clinic.as_owner(store).register, date.today()
    header = (
        "ID",
        "Name",
        "DOB",
        "Phone",
        "Village",
        "Type",
        "Year diagnosed",
        "HbA1c",
        "Last screened",
    )
    rows = (
        (
            *(f"P{who:07}", _name_of(who), str(today - timedelta(rng.randrange(9000, 30000)))),
            *(f"07{rng.randrange(10**8):08}", f"Village {who % 300}", rng.choice("1222")),
            *(today.year - rng.randrange(30), rng.randrange(40, 110)),
            str(today - timedelta(rng.randrange(900))) if who % 2 else "",
        )
        for who in range(count)
    )
    sheet, started = csv_bytes(header, rows), time.perf_counter()
    register.apply(planned := register.plan(register.read(Path("register.csv"), sheet)))
    seconds = round(time.perf_counter() - started, 1)
    register.invite()
    queries: dict[str, Callable[[], object]] = {
        "everyone": register.find,
        "by a common name": partial(register.find, "jose"),
        "by telephone": partial(register.find, "0712 34"),
        "counts for the first screen": register.counts,
        "to be invited, by risk": partial(register.due, Call.INVITE),
        "the same in one village": partial(register.due, Call.INVITE, "Village 7"),
        "villages": register.villages,
        "work list": partial(work_list.work_list, store, today),
        "coverage and uptake": partial(register.reach, today - timedelta(365)),
    }
    timings = {name: timed(query) for name, query in queries.items()}
    return {"rows": count - len(planned.not_taken), "import_s": seconds, "queries_ms": timings}


def _name_of(who: int) -> str:
    return f"{_NAMES[who % 10]} {_NAMES[who // 10 % 10]}"


def timed(query: Callable[[], object]) -> dict[str, float]:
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
    if register := report["register"]:
        table.add_row(f"importing a register of {register['rows']:,}", f"{register['import_s']} s")
        for name, times in register["queries_ms"].items():
            table.add_row(
                f"then: {name}", f"{times['median']:.1f} ms", f"{times['slowest']:.1f} ms"
            )
    for number, megabytes in report["memory_mb_after_patient"].items():
        table.add_row(f"memory after patient {number}", f"{megabytes:.0f} MB")
    return table
