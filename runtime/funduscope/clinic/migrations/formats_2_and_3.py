"""The steps of a migration that SQL alone cannot take."""

import json
import sqlite3
import uuid
from collections import Counter
from contextlib import suppress
from datetime import date

from funduscope.intervals import Interval
from funduscope.records.patient import search_text
from funduscope.records.referral import Stage, Step
from funduscope.records.visit import now


def name_site(db: sqlite3.Connection) -> None:
    db.execute("INSERT INTO site VALUES (?, '{}')", (uuid.uuid4().urn,))


def index_names(db: sqlite3.Connection) -> None:
    for opaque, details in db.execute("SELECT id, details FROM patients").fetchall():
        with suppress(ValueError):  # a damaged row is for `verify` to report
            patient = json.loads(details)
            text = search_text(patient["id"], patient["name"])
            db.execute("UPDATE patients SET search = ? WHERE id = ?", (text, opaque))


def recover_tellings(db: sqlite3.Connection) -> None:
    """Format 1 kept only a flag, but its audit log says who told whom, and what had been signed."""
    signed: Counter[str] = Counter()
    entries = db.execute(
        """SELECT visits.id, action, actor, audit.time FROM audit
        JOIN visits ON visits.id = substr(subject, 7, 32)
        WHERE action IN ('signed', 'told_patient', 'changed') ORDER BY audit.number"""
    ).fetchall()
    for visit, action, actor, time in entries:
        signed[visit] += action == "signed"
        if action != "signed":  # a visit is changed only by moving it
            row = (visit, None if action == "changed" else signed[visit], actor, time)
            db.execute(
                "INSERT INTO tellings (visit, reviews, actor, time) VALUES (?, ?, ?, ?)", row
            )


def enter_referrals(db: sqlite3.Connection) -> None:
    """Nobody could record what became of them, so they are neither open nor closed."""
    step = Step(stage=Stage.NOT_RECORDED, by="", time=now(), day=date.today())
    referred = db.execute(
        """SELECT id, photographed, coalesce(
            (SELECT record FROM reviews WHERE visit = id ORDER BY number DESC),
            (SELECT record FROM screenings WHERE visit = id), ''
        ) FROM visits WHERE outcome IN ('refer', 'refer_urgent')"""
    )
    rows = []
    for visit, photographed, standing in referred:
        deadline = None
        with suppress(ValueError, KeyError, TypeError):  # a damaged row is for `verify` to report
            interval = Interval.model_validate(json.loads(standing)["interval"])
            deadline = interval.deadline(date.fromisoformat(photographed)).isoformat()
        rows.append((step.stage, step.day.isoformat(), deadline, visit))
    db.executemany("UPDATE visits SET stage = ?, stage_day = ?, deadline = ? WHERE id = ?", rows)
    steps = ((row[-1], step.model_dump_json()) for row in rows)
    db.executemany("INSERT INTO steps (visit, record) VALUES (?, ?)", steps)
