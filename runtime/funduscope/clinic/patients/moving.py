"""Give a visit that was saved under the wrong ID to another patient."""

import sqlite3
from dataclasses import dataclass

from funduscope.clinic import audit
from funduscope.clinic.accounts.roles import Right, require
from funduscope.clinic.arrivals import ledger
from funduscope.clinic.arrivals.arrival import Whose
from funduscope.clinic.follow_up import informing, known_findings, steps
from funduscope.clinic.outbox import queue
from funduscope.clinic.patients import registry
from funduscope.clinic.patients.register import entries
from funduscope.clinic.visits import archive, outcomes
from funduscope.clinical import Consent
from funduscope.errors import StaleError
from funduscope.locale import _
from funduscope.records.patient import CONSENTS, Patient, id_key, new_patient
from funduscope.records.visit import Visit
from funduscope.store import Store


@dataclass(frozen=True)
class Move:
    """What a move would do, to be shown before it is made."""

    visit: Visit
    to: Patient
    known: bool  # whether `to` is on record
    visit_ids: tuple[str, ...]  # it, and the retakes that share a photograph with it


def plan(store: Store, visit_id: str, patient_id: str) -> Move:
    with store.reading() as db:
        return _plan(db, visit_id, patient_id)


def _plan(db: sqlite3.Connection, visit_id: str, patient_id: str) -> Move:
    visit, entered = archive.read(db, visit_id), new_patient(id=patient_id)
    own = db.execute(
        """WITH RECURSIVE linked (id) AS (
            SELECT ?1 UNION SELECT b.visit FROM linked JOIN files AS a ON a.visit = linked.id
            JOIN files AS b ON b.sha256 = a.sha256 AND a.name NOT GLOB '*-*-*'  -- not crops
        ) SELECT id, id IN linked FROM visits
        WHERE patient = (SELECT patient FROM visits WHERE id = ?1) ORDER BY number""",
        (visit_id,),
    ).fetchall()
    moved = tuple(each for each, linked in own if linked)
    if known := registry.read(db, entered.id):
        return Move(visit, known, True, moved)
    # With no other visit, the details were entered for this one, and only the ID was wrong.
    typed = len(moved) == len(own) and not entries.is_listed(
        db, registry.existing(db, visit.patient.id)
    )
    carried = visit.patient.model_copy(update={"issuer": ""}) if typed else entered
    return Move(visit, entered.completed_from(carried), False, moved)


def move(
    store: Store, visit_id: str, patient_id: str, actor: str, seen: Move | None = None
) -> None:
    """The first patient's details stay on record, unless the second has them all.

    With no visit left they may be the second's, misspelt, so they are erased when the second is.
    """
    with outcomes.transaction(store, actor) as db:
        require(db, actor, Right.CORRECT)
        planned = _plan(db, visit_id, patient_id)
        if seen and seen != planned:
            raise StaleError(_("the visit or the other patient has just been changed; look again"))
        first = planned.visit.patient
        if id_key(first.id) == id_key(planned.to.id):
            return
        wrong, right = (registry.register(db, each, actor) for each in (first, planned.to))
        for each in planned.visit_ids:
            for file in outcomes.outstanding(db, archive.read(db, each)):
                ledger.claim(db, file.number, Whose(visit_id=each))  # it may be misfiled too
            db.execute("UPDATE visits SET patient = ? WHERE id = ?", (right, each))
            known_findings.leave_behind(db, each, actor)
            outcomes.follow_patient(db, each, actor)
            visit = archive.read(db, each)
            archive.index(db, visit)
            informing.forget(db, visit, actor)  # whoever was told, it was under the other ID
            queue.enqueue(db, each)
            db.execute(
                """UPDATE OR REPLACE mentions SET key = ?1 WHERE subject IN (SELECT 'unsaved:' || ?2
                UNION SELECT 'file:' || number FROM arrivals WHERE visit = ?2)""",
                (id_key(planned.to.id), each),
            )
            audit.append(db, actor, audit.Action.CHANGED, f"visit:{each} to patient:{right}")
        for each in (wrong, right):
            archive.mark_latest(db, each)
        steps.take_back(db, [archive.read(db, each) for each in planned.visit_ids], first.id, actor)
        known_findings.refer_again(db, first.id, "", actor)
        if declined := {
            n: Consent.DECLINED for n in CONSENTS if getattr(first, n) is Consent.DECLINED
        }:
            # It may have been said at this visit.
            registry.register(db, Patient(id=planned.to.id).model_copy(update=declined), actor)
        others = db.execute("SELECT 1 FROM visits WHERE patient = ?", (wrong,)).fetchone()
        if others or entries.is_listed(db, wrong):
            return
        ledger.follow_patient(db, first.id, planned.to.id)
        db.execute("UPDATE leftovers SET moved_to = ? WHERE moved_to = ?", (right, wrong))
        db.execute("REPLACE INTO leftovers VALUES (?, ?)", (wrong, right))
        details = ("name", "birth_date", "sex")
        if all(getattr(first, name) in ("", None, getattr(planned.to, name)) for name in details):
            entries.absorb(db, right, wrong)
            db.execute("DELETE FROM patients WHERE id = ?", (wrong,))
