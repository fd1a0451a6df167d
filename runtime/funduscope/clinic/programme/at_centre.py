"""The centre's side: it takes its clinics' visits, and sends grades and settings."""

import sqlite3
from collections.abc import Mapping, Sequence
from functools import partial

from funduscope.clinic import audit
from funduscope.clinic.cameras import register
from funduscope.clinic.cameras.camera import ANY_SIZE
from funduscope.clinic.patients import erasure, registry
from funduscope.clinic.programme.membership import Peer
from funduscope.clinic.programme.packets import PacketError, Stamp
from funduscope.clinic.programme.states import CameraState, GradeState, SettingsState, VisitState
from funduscope.clinic.review import opinions
from funduscope.clinic.review.opinions import CENTRE, CLINIC, EARLIER, Awaits
from funduscope.clinic.settings import read_settings
from funduscope.clinic.visits import archive
from funduscope.locale import _
from funduscope.records.patient import Patient, id_key
from funduscope.records.visit import Manner, Review
from funduscope.store import Store
from funduscope.system.storage import sha256


def grade_state(db: sqlite3.Connection, visit_id: str) -> GradeState | None:
    query = "SELECT basis, grade FROM shared_visits WHERE visit = ? AND grade IS NOT NULL"
    row = db.execute(query, (visit_id,)).fetchone()
    if not (row and (reviews := archive.read(db, visit_id).reviews)):
        return None
    return GradeState(
        review=reviews[-1], earlier=reviews[:-1], basis=row["basis"], name=row["grade"]
    )


def settings_state(db: sqlite3.Connection) -> SettingsState:
    cameras = (
        CameraState(
            name=each.name,
            signatures=tuple(own for own in each.signatures if own != ANY_SIZE),
            calibration=each.in_service,
        )
        for each in sorted(register.read_all(db, 0), key=lambda each: each.number)
    )
    return SettingsState(intervals=read_settings(db).intervals, cameras=tuple(cameras))


def take_visit(
    store: Store,
    db: sqlite3.Connection,
    peer: Peer,
    stamp: Stamp,
    state: VisitState | None,
    files: Mapping[str, bytes],
) -> None:
    actor, query = f"clinic:{peer.name}", "SELECT member, patient FROM visits WHERE id = ?"
    known = db.execute(query, (stamp.key,)).fetchone()
    if (known and known["member"] != peer.id) or (state and state.visit.id != stamp.key):
        raise PacketError(_("its visit is another clinic's"))
    if state is None:
        if known:
            erasure.erase_visit(store, db, stamp.key, actor)
    elif known or files or not state.checksums or not erasure.was_erased(db, stamp.key):
        _keep_files(store, db, state, files)
        _keep_visit(db, peer, state, _keep_patient(db, peer, stamp, state.visit.patient, actor))
        action = audit.Action.CHANGED if known else audit.Action.RECEIVED
        audit.append(db, actor, action, f"visit:{stamp.key}")
    if known:
        archive.mark_latest(db, known["patient"])
        query = """DELETE FROM patients WHERE id = ?1
            AND NOT EXISTS (SELECT 1 FROM visits WHERE patient = ?1)"""
        db.execute(query, (known["patient"],))


def _keep_files(
    store: Store, db: sqlite3.Connection, state: VisitState, files: Mapping[str, bytes]
) -> None:
    rows = db.execute("SELECT name FROM files WHERE visit = ?", (state.visit.id,))
    lacking = {name: files.get(name, b"") for name in state.checksums.keys() - {n for (n,) in rows}}
    if any(sha256(data) != state.checksums[name] for name, data in lacking.items()):
        raise PacketError(_("a photograph of its visit is missing"))
    if lacking:
        store.write_files(state.visit.id, lacking)
    db.execute("PRAGMA defer_foreign_keys = ON")
    rows_added = ((state.visit.id, name, state.checksums[name]) for name in lacking)
    db.executemany("INSERT INTO files VALUES (?, ?, ?)", rows_added)


def _keep_patient(
    db: sqlite3.Connection, peer: Peer, stamp: Stamp, sent: Patient, actor: str
) -> str:
    """An ID is unique only within its clinic. A late packet does not bring old details back."""
    patient = sent.model_copy(update={"id": f"{peer.name}/{sent.id}", "clinic": peer.name})
    query = "SELECT id, member FROM patients WHERE key = ?"
    if (row := db.execute(query, (id_key(patient.id),)).fetchone()) is None:
        return registry.add(db, patient, peer.id)
    if row["member"] != peer.id:
        raise PacketError(_("{id}: another patient has this ID").format(id=patient.id))
    newer = db.execute(
        """SELECT 1 FROM visits CROSS JOIN incoming ON peer = member AND kind = 'visit' AND key = id
        WHERE patient = ? AND revision > ?""",
        (row["id"], stamp.revision),
    ).fetchone()
    if not newer and registry.read(db, patient.id) != patient:
        registry.update(db, row["id"], patient, actor)
    return str(row["id"])


def _keep_visit(db: sqlite3.Connection, peer: Peer, state: VisitState, patient: str) -> None:
    visit = state.visit
    db.execute(
        """INSERT INTO visits (id, patient, time, clinic, member, told, outcome, model_outcome,
        ungradable, to_review) VALUES (?, ?, ?, ?, ?, ?, '', '', 0, 0)
        ON CONFLICT (id) DO UPDATE SET patient = excluded.patient, told = excluded.told""",
        (
            visit.id,
            patient,
            visit.time.isoformat(),
            peer.name,
            peer.id,
            state.told and str(state.told),
        ),
    )
    db.execute("DELETE FROM steps WHERE visit = ?", (visit.id,))
    steps = ((visit.id, step.model_dump_json()) for step in visit.steps)
    db.executemany("INSERT INTO steps (visit, record) VALUES (?, ?)", steps)
    query = "SELECT basis, grade FROM shared_visits WHERE visit = ?"
    basis, grade = db.execute(query, (visit.id,)).fetchone() or (None, None)
    ours = archive.read(db, visit.id).reviews if basis else ()
    forgotten = visit.review and not opinions.is_among(visit.review, ours)
    if basis != state.basis or forgotten:  # as after a restore
        _start_afresh(db, state, grade, ours)
    else:
        archive.index(db, archive.read(db, visit.id))
    if not state.to_review:  # as when a retake has overtaken it
        db.execute("UPDATE visits SET to_review = 0 WHERE id = ? AND awaits = ''", (visit.id,))


def _start_afresh(
    db: sqlite3.Connection, state: VisitState, grade: str | None, stood: Sequence[Review]
) -> None:
    """From the clinic's own record. Grading that it has not taken up is to be done again.

    Meanwhile the centre's opinions still count, and one that is more urgent stands. So does a
    signature of the clinic's that `stood`, and that it has lost in a restore.
    """
    visit_id, before = state.visit.id, opinions.awaits(db, state.visit.id)
    _take_record(db, state)
    visit = archive.read(db, visit_id)
    archive.index(db, visit)
    sent, kept = (*visit.reviews, *state.opinions), False
    for each in opinions.of_visit(db, visit_id):
        if each.counts and each.grader in (CLINIC, EARLIER):
            if opinions.is_among(each.review, stood) and not opinions.is_among(each.review, sent):
                kept = True
            else:
                opinions.end(db, each)
    ours = [each.review for each in opinions.of_visit(db, visit_id) if each.counts]
    lost = kept or grade not in (None, state.applied) or bool(ours and before)
    if not lost and any(each.manner is Manner.ARBITRATED for each in state.opinions):
        opinions.end_all(db, visit_id)
    for review in state.opinions:
        opinions.add(db, visit, CLINIC, review)
    then = Awaits.AGAIN if lost or before is Awaits.AGAIN else Awaits.NOTHING
    if lost and ours:
        urgency = partial(opinions.urgency_of, visit)
        if any(urgency(own) != urgency(other) for own in ours for other in state.opinions):
            then = Awaits.ARBITRATION
        highest = min(ours, key=urgency)
        model = {eye: each.answer for eye, each in visit.screening.eyes.items() if each.photos}
        unsigned = {"answers": model, "refer_anyway": False, "urgent": False}
        if urgency(highest) < urgency(visit.review or highest.model_copy(update=unsigned)):
            opinions.put_in_force(db, visit, highest, CENTRE)
    opinions.set_awaiting(db, visit_id, Awaits.ARBITRATION if state.disputed else then)


def _take_record(db: sqlite3.Connection, state: VisitState) -> None:
    """Any grade on its way to the clinic is withdrawn."""
    visit = state.visit
    screening = (visit.id, visit.screening.model_dump_json())
    db.execute("REPLACE INTO screenings VALUES (?, ?)", screening)
    db.execute("DELETE FROM reviews WHERE visit = ?", (visit.id,))
    reviews = ((visit.id, review.model_dump_json()) for review in visit.reviews)
    db.executemany("INSERT INTO reviews (visit, record) VALUES (?, ?)", reviews)
    db.execute("REPLACE INTO shared_visits (visit, basis) VALUES (?, ?)", (visit.id, state.basis))
    db.execute(
        """UPDATE outgoing SET stale = 1 WHERE kind = 'grade' AND key = ?1
        AND peer = (SELECT member FROM visits WHERE id = ?1)""",
        (visit.id,),
    )
