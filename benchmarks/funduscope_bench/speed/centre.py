"""A centre with many clinics: its queue, its report, and what a sync costs."""

import time
from collections.abc import Callable, Sequence
from datetime import date
from functools import partial
from tempfile import TemporaryDirectory

from rich.table import Table

from funduscope import Clinic, Eye, PhotoFile, Role, Screener
from funduscope.clinic.review import blind
from funduscope.clinic.visits.draft import Draft
from funduscope.connect.places import Place
from funduscope.store import Store, throwaway_store
from funduscope.system.console import number_table
from funduscope_bench.context import context
from funduscope_bench.report import Report
from funduscope_bench.speed.records import timed

_NEW_VISITS = 10
_PASSWORD = "only for the benchmark"

# The columns that lists, the report and a sync read. A third of those to be graded still wait.
_FILL = (
    """CREATE TEMP TABLE made AS WITH RECURSIVE n (i) AS (
        SELECT 0 UNION ALL SELECT i + 1 FROM n WHERE i + 1 < :visits
    ) SELECT i, lower(hex(randomblob(16))) AS visit, printf('%032x', i / 2) AS who,
        (SELECT id FROM peers WHERE rowid = 1 + i / 2 % :clinics) AS peer,
        date(:today, printf('-%d days', (:visits - i) * 1800 / :visits)) AS day,
        CASE WHEN i % 33 = 0 THEN 'refer_urgent' WHEN i % 6 = 1 THEN 'refer'
            WHEN i % 13 = 2 THEN 'inconclusive' ELSE 'no_referral' END AS found FROM n""",
    """INSERT OR IGNORE INTO patients
    SELECT who, who, who, json_object('id', who, 'clinic', 'Made up'), peer FROM made""",
    """INSERT INTO visits (id, patient, member, time, photographed, outcome, model_outcome,
        ungradable, to_review, taken_with, stratum, reference, graded, stage, deadline, stage_day)
    SELECT visit, who, peer, day || 'T09:00:00+00:00', day, found, found, found = 'inconclusive',
        (found != 'no_referral' OR i % 10 = 0) AND i % 3 = 0, 'Camera ' || (i / 2 % 7),
        CASE WHEN found LIKE 'refer%' THEN 0 WHEN found = 'no_referral' THEN 2 + (i % 10 > 0) END,
        iif((found != 'no_referral' OR i % 10 = 0) AND i % 3, found LIKE 'refer%' AND i % 5, NULL),
        iif((found != 'no_referral' OR i % 10 = 0) AND i % 3, date(day, '+3 days'), NULL),
        iif(found LIKE 'refer%', 'seen', NULL),
        iif(found LIKE 'refer%', date(day, '+90 days'), NULL),
        date(day, printf('+%d days', i % 120)) FROM made""",
    "UPDATE visits SET final = outcome WHERE graded IS NOT NULL",
    """INSERT INTO opinions (visit, grader, record, counts, outcome, seconds)
    SELECT visits.id, accounts.id, '{}', 1, outcome, 40 FROM visits, accounts
    WHERE graded IS NOT NULL AND role = 'clinician'
    AND (login = 'first' OR outcome LIKE 'refer%')""",
    "INSERT INTO incoming SELECT peer, 'visit', visit, 1 FROM made ORDER BY peer, visit",
    """INSERT INTO outgoing (peer, kind, key, stale, revision, receipted)
    SELECT member, 'grade', id, 0, 1, 1 FROM visits
    WHERE graded IS NOT NULL AND member IS NOT NULL""",
    "DROP TABLE made",
)


def measure_centre(
    screener: Screener, photos: Sequence[PhotoFile], clinics: int, visits: int
) -> Report:
    """One clinic is real. It sends some visits to the empty centre, and as many to the full one."""
    with throwaway_store() as centre, throwaway_store() as real, TemporaryDirectory() as stick:
        owner, place = Clinic.as_owner(centre), Place(stick)
        for login, role in (
            ("admin", Role.ADMIN),
            ("first", Role.CLINICIAN),
            ("second", Role.CLINICIAN),
        ):
            owner.add_account(login, "", role, _PASSWORD)
        invitations = [owner.programme.invite(f"Clinic {n}") for n in range(clinics)]
        (theirs := Clinic.as_owner(real).programme).join("invitation", invitations[0])
        owner.programme.sync(place)

        def round_trip(first: int) -> tuple[float, int]:
            for number in range(first, first + _NEW_VISITS):
                _see_patient(screener, real, photos, number)
            sent, started = theirs.sync(place).bytes_sent, time.perf_counter()
            owner.programme.sync(place)
            return round(time.perf_counter() - started, 2), sent // _NEW_VISITS

        empty, size = round_trip(0)
        with centre.writing() as db:
            for statement in _FILL:
                db.execute(
                    statement, {"visits": visits, "clinics": clinics, "today": str(date.today())}
                )
        full, _size = round_trip(_NEW_VISITS)
        grader = Clinic(centre).log_in("first", _PASSWORD)
        queries: dict[str, Callable[[], object]] = {
            "queue": grader.review_queue,
            "what waits": grader.grading.waiting,
            "the next to grade blind": partial(_next_blind, centre, grader),
        }
        timings, started = (
            {name: timed(query) for name, query in queries.items()},
            time.perf_counter(),
        )
        owner.programme.report()
        seconds = round(time.perf_counter() - started, 1)
    return context(screener) | {
        "kind": "centre",
        "clinics": clinics,
        "visits": visits,
        "queries_ms": timings,
        "report_s": seconds,
        "sync_s": {"empty": empty, "full": full},
        "bytes": {"photographs": sum(len(each.data) for each in photos), "visit": size},
    }


def _next_blind(centre: Store, grader: Clinic) -> object:
    """Only the choice, since a made-up visit has no record to show."""
    assert grader.account
    with centre.reading() as db:
        return blind.choose_next(db, grader.account.id, ())


def _see_patient(
    screener: Screener, store: Store, photos: Sequence[PhotoFile], number: int
) -> None:
    draft = Draft(screener, store, str(number), "bench")
    for eye, photo in zip((Eye.LEFT, Eye.RIGHT), photos, strict=True):
        draft.add(eye, PhotoFile(photo.name, photo.data + str(number).encode()))
    draft.save()


def centre_table(report: Report) -> Table:
    syncs, sizes = report["sync_s"], report["bytes"]
    rows = [
        *([f"{name} (ms)", str(times["median"])] for name, times in report["queries_ms"].items()),
        ["the report (s)", str(report["report_s"])],
        *([f"taking {_NEW_VISITS} visits when {state} (s)", str(s)] for state, s in syncs.items()),
        ["a visit's photographs (bytes)", f"{sizes['photographs']:,}"],
        ["that visit on the link (bytes)", f"{sizes['visit']:,}"],
    ]
    return number_table([f"With {report['visits']:,} visits", ""], rows)
