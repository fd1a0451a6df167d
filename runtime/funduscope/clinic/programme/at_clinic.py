"""A clinic's side: it sends its visits and counts, and takes grades and settings."""

import json
import sqlite3
from contextlib import suppress
from datetime import date

from funduscope.clinic import audit
from funduscope.clinic.arrivals import ledger
from funduscope.clinic.arrivals.arrival import Incoming, State, Way, Whose
from funduscope.clinic.cameras import enrolment, photo_log, register
from funduscope.clinic.cameras.camera import Camera, CameraCalibration
from funduscope.clinic.cameras.use_cases import serve
from funduscope.clinic.patients import erasure
from funduscope.clinic.patients.register import recall
from funduscope.clinic.programme.states import Counts, GradeState, SettingsState, VisitState
from funduscope.clinic.review import opinions
from funduscope.clinic.review.opinions import CENTRE, EARLIER, Awaits
from funduscope.clinic.settings import read_settings, write_settings
from funduscope.clinic.visits import archive
from funduscope.errors import RecordsError
from funduscope.locale import _
from funduscope.records.patient import id_key
from funduscope.records.visit import Review, Visit
from funduscope.system.storage import sha256


class LostVisitError(RecordsError):
    """A grade of a visit that was lost when the clinic's records were restored."""


def visit_state(db: sqlite3.Connection, visit_id: str) -> VisitState | None:
    query = """SELECT told, to_review, grade FROM visits LEFT JOIN shared_visits ON visit = id
        WHERE id = ?"""
    if (row := db.execute(query, (visit_id,)).fetchone()) is None:
        return None
    visit = archive.read(db, visit_id)
    checksums = db.execute("SELECT name, sha256 FROM files WHERE visit = ?", (visit_id,))
    return VisitState(
        visit=visit,
        checksums=dict(map(tuple, checksums)),
        basis=_basis(db, visit),
        opinions=tuple(each.review for each in _own_opinions(db, visit_id) if each.counts),
        to_review=row["to_review"],
        disputed=opinions.awaits(db, visit_id) is Awaits.ARBITRATION,
        applied=row["grade"],
        told=row["told"],
    )


def _own_opinions(db: sqlite3.Connection, visit_id: str) -> list[opinions.Opinion]:
    return [
        each for each in opinions.of_visit(db, visit_id) if each.grader not in (CENTRE, EARLIER)
    ]


def _basis(db: sqlite3.Connection, visit: Visit) -> str:
    """Follow-up and a patient's name are no part of it."""
    (screening,) = db.execute(
        "SELECT record FROM screenings WHERE visit = ?", (visit.id,)
    ).fetchone()
    parts = (screening, id_key(visit.patient.id), len(_own_opinions(db, visit.id)))
    return sha256(json.dumps(parts).encode())


def counts(db: sqlite3.Connection) -> Counts:
    today = date.today()
    return Counts(
        eligible=recall.reach(db, today, today).eligible,
        screened=recall.screenings(db, today),
        invited=recall.rounds(db),
    )


def take_grade(db: sqlite3.Connection, visit_id: str, state: GradeState | None) -> bool:
    """False if it was made on an earlier state. It is then held for the staff to see."""
    if state is None:
        return True
    if not db.execute("SELECT 1 FROM visits WHERE id = ?", (visit_id,)).fetchone():
        if not erasure.was_erased(db, visit_id):
            cause = _("visit {id} is graded ({outcome}), but only the centre has it; ask there")
            cause = cause.format(id=visit_id, outcome=state.review.outcome.label)
            lost = Incoming(Way.IMPORT, visit_id, f"{CENTRE}:{visit_id}")
            ledger.enter(db, lost, Whose(), State.HELD, CENTRE, cause=cause)  # until it is seen
            raise LostVisitError(cause)
        return True
    visit = archive.read(db, visit_id)
    db.execute("INSERT OR IGNORE INTO shared_visits (visit) VALUES (?)", (visit_id,))
    query = "SELECT grade, held FROM shared_visits WHERE visit = ?"
    applied, held = db.execute(query, (visit_id,)).fetchone()
    if applied == state.name:
        return True
    if state.basis != _basis(db, visit) or _lowers_unknowingly(state, visit):
        if held != (text := state.review.model_dump_json()):
            db.execute("UPDATE shared_visits SET held = ? WHERE visit = ?", (text, visit_id))
            audit.append(db, CENTRE, audit.Action.CHANGED, f"visit:{visit_id} grade held")
        # The centre is told again how it stands, in case these records were restored.
        query = "UPDATE outgoing SET stale = 1, digest = '' WHERE kind = 'visit' AND key = ?"
        db.execute(query, (visit_id,))
        return False
    opinions.end_all(db, visit_id)  # the centre has weighed them
    opinions.add(db, visit, CENTRE, state.review)
    opinions.put_in_force(db, visit, state.review, CENTRE)
    opinions.set_awaiting(db, visit_id, Awaits.NOTHING)
    db.execute("UPDATE shared_visits SET grade = ? WHERE visit = ?", (state.name, visit_id))
    audit.append(db, CENTRE, audit.Action.SIGNED, f"visit:{visit_id}")
    return True


def _lowers_unknowingly(state: GradeState, visit: Visit) -> bool:
    """A restored centre may have lost the grade that stands here."""
    if visit.review is None or opinions.is_among(visit.review, (*state.earlier, state.review)):
        return False
    return opinions.urgency_of(visit, state.review) > opinions.urgency_of(visit, visit.review)


def held_grades(db: sqlite3.Connection) -> dict[str, Review]:
    """By visit, until that is signed here or graded again."""
    rows = db.execute("SELECT visit, held FROM shared_visits WHERE held IS NOT NULL")
    return {visit: Review.model_validate_json(held) for visit, held in rows}


def take_settings(db: sqlite3.Connection, state: SettingsState) -> None:
    if read_settings(db).intervals != state.intervals:
        write_settings(db, CENTRE, intervals=state.intervals)
    for sent in state.cameras:
        wanted = sent.calibration and sent.calibration.model_copy(update={"from_centre": True})
        for signature in sent.signatures:
            query = "SELECT camera FROM signatures WHERE signature = ?"
            if not ((row := db.execute(query, (signature,)).fetchone()) or wanted):
                continue
            camera = register.read(db, row[0] if row else photo_log.add_camera(db, signature))
            now = camera.in_service
            if wanted and _is_news(db, camera, wanted):
                with suppress(RecordsError):  # another has that name
                    name = camera.name or enrolment.free_name(db, camera, sent.name)
                    camera = register.update(db, camera, name=name)
                serve(db, camera, register.add_calibration(db, camera.number, wanted, ()).number)
            elif not wanted and now and now.from_centre:
                serve(db, camera, None)
            else:
                continue
            audit.append(db, CENTRE, audit.Action.CHANGED, f"camera:{camera.number} calibration")


def _is_news(db: sqlite3.Connection, camera: Camera, sent: CameraCalibration) -> bool:
    """Not if it is in service, or has been replaced here because the networks have changed."""
    if (now := camera.in_service) is None:
        return True
    upgraded = any(now.networks.get(task, own) != own for task, own in sent.networks.items())
    known = register.calibrations(db, camera.number) if upgraded else [now]
    return all(each.model_dump() != sent.model_dump() for each in known)
