"""What is still to be sent. A row asks for a visit to be sent as it then stands."""

import sqlite3
import time
from collections.abc import Collection, Iterable
from dataclasses import dataclass
from datetime import datetime
from enum import StrEnum

from funduscope.locale import _
from funduscope.records import audit, connections
from funduscope.records.patient import Patient, id_key
from funduscope.records.roles import Right, require
from funduscope.records.store import Store

_FIRST_WAIT, _LONGEST_WAIT = 2, 300  # seconds
_LEASE = 600  # seconds for which other processes leave a claimed row alone
_FLAG_RENEWED, _FLAG_LASTS = 3600, 3 * 86_400  # seconds; it outlives a crash, but not for ever
_AFRESH = "refused = 0, tries = 0, faults = 0, next_try = 0"

_WHOSE = "JOIN visits ON visits.id = visit JOIN patients ON patients.id = patient"
_MISFILED = f"instances {_WHOSE} WHERE NOT withdrawn AND instances.key != patients.key"
_MAY_GO = "(:unsigned OR sent OR visit IN (SELECT visit FROM reviews))"


class Target(StrEnum):
    PACS = "pacs"
    FHIR = "fhir"

    @property
    def label(self) -> str:
        return {"pacs": _("PACS"), "fhir": _("FHIR server")}[self]


@dataclass(frozen=True)
class Claim:
    visit_id: str
    target: Target
    revision: int
    tries: int
    faults: int


@dataclass(frozen=True)
class Unsent:
    visit_id: str
    patient_id: str
    target: Target
    refused: bool
    tries: int
    next_try: datetime | None
    cause: str


@dataclass(frozen=True)
class Misfiled:
    """The PACS has a visit under an ID that is no longer its patient's."""

    visit_id: str
    patient_id: str
    filed_under: str


@dataclass(frozen=True)
class Outbox:
    unsent: list[Unsent]  # the refused first
    misfiled: list[Misfiled]
    awaiting_signature: int


def enqueue(db: sqlite3.Connection, visit_id: str) -> None:
    """Within the transaction that stores or changes the visit."""
    configured = connections.read(db)
    targets = _flagged(db, _FLAG_LASTS)
    targets |= {Target.PACS} if configured.pacs else set()
    targets |= {Target.FHIR} if configured.fhir_server else set()
    db.executemany(
        "INSERT OR IGNORE INTO outbox (visit, target) VALUES (?, ?)",
        ((visit_id, target) for target in targets),
    )
    db.execute(
        f"""UPDATE outbox SET revision = revision + 1, waiting = 1, {_AFRESH}, cause = ''
        WHERE visit = ?""",
        (visit_id,),
    )


def resend_patient(db: sqlite3.Connection, opaque_id: str) -> None:
    """Only what has gone out already needs correcting."""
    query = "SELECT id FROM visits WHERE patient = ? AND id IN (SELECT visit FROM outbox)"
    for (visit_id,) in db.execute(query, (opaque_id,)).fetchall():
        enqueue(db, visit_id)


def flag_targets(store: Store, targets: Collection[Target]) -> None:
    """Those on a running service's command line, for other processes to see. It repeats this."""
    with store.reading() as db:
        due = set(targets) - _flagged(db, _FLAG_RENEWED)
    if due:
        with store.writing() as db:
            rows = ((each, time.time()) for each in due)
            db.executemany("INSERT OR REPLACE INTO flagged_targets VALUES (?, ?)", rows)


def unflag_targets(store: Store, targets: Iterable[Target]) -> None:
    with store.writing() as db:
        db.executemany("DELETE FROM flagged_targets WHERE target = ?", zip(targets))


def _flagged(db: sqlite3.Connection, within: float) -> set[Target]:
    query = "SELECT target FROM flagged_targets WHERE renewed > ?"
    return {Target(name) for (name,) in db.execute(query, (time.time() - within,))}


def wake(store: Store) -> None:
    """Try all that waits at once, as on starting. New flags may have mended a refusal too."""
    with store.writing() as db:
        db.execute("UPDATE outbox SET refused = 0, next_try = 0, claimed = 0 WHERE waiting")


def claim(store: Store, target: Target, unsigned: bool) -> Claim | None:
    """Rows that are due take turns. Too long a wait comes from a clock that was put back."""
    values = {"target": target, "unsigned": unsigned, "now": time.time()}
    query = f"""SELECT visit, revision, tries, faults FROM outbox
        WHERE waiting AND NOT refused AND target = :target AND {_MAY_GO}
        AND next_try - :now NOT BETWEEN 0 AND {_LONGEST_WAIT}
        AND :now - claimed NOT BETWEEN 0 AND {_LEASE} ORDER BY last_try, rowid"""
    with store.reading() as db:
        if db.execute(query, values).fetchone() is None:
            return None
    with store.writing() as db:
        if (row := db.execute(query, values).fetchone()) is None:
            return None
        db.execute(
            """UPDATE outbox SET claimed = :now, last_try = :now
            WHERE visit = :visit AND target = :target""",
            values | {"visit": row["visit"]},
        )
    return Claim(row["visit"], target, row["revision"], row["tries"], row["faults"])


def accepted(store: Store, sent: Claim, actor: str) -> None:
    """If the visit changed meanwhile, it still waits."""
    with store.writing() as db:
        db.execute(
            """UPDATE outbox SET waiting = revision != ?, sent = 1, claimed = 0, cause = ''
            WHERE visit = ? AND target = ?""",
            (sent.revision, sent.visit_id, sent.target),
        )
        db.execute("UPDATE outbox SET next_try = 0 WHERE waiting AND target = ?", (sent.target,))
        audit.append(db, actor, audit.Action.EXPORTED, f"visit:{sent.visit_id} to {sent.target}")


def failed(store: Store, tried: Claim, cause: str, for_good: bool, peer_away: bool) -> None:
    """With the `peer_away`, the other rows share this one's wait instead of each timing out."""
    next_try = time.time() + min(_LONGEST_WAIT, _FIRST_WAIT * 2 ** min(tried.tries, 16))
    with store.writing() as db:
        db.execute(
            """UPDATE outbox SET tries = tries + 1, next_try = ?, cause = ?, claimed = 0
            WHERE waiting AND NOT refused AND target = ? AND (visit = ? OR ?)""",
            (next_try, cause, tried.target, tried.visit_id, peer_away),
        )
        db.execute(
            """UPDATE outbox SET refused = ?, faults = faults + ?
            WHERE visit = ? AND target = ? AND revision = ?""",
            (for_good, not peer_away, tried.visit_id, tried.target, tried.revision),
        )
        if for_good:
            said = f"visit:{tried.visit_id} refused by {tried.target}"
            audit.append(db, audit.SERVICE, audit.Action.CHANGED, said)


def try_again(store: Store, actor: str) -> None:
    with store.writing() as db:
        db.execute(f"UPDATE outbox SET {_AFRESH} WHERE waiting")
        audit.append(db, actor, audit.Action.CHANGED, "outbox tried again")


def note_instances(store: Store, visit_id: str, patient_id: str, uids: Iterable[str]) -> None:
    """Before they go to the PACS, which may have them even if its answer is lost."""
    with store.writing() as db:
        db.executemany(
            "INSERT OR IGNORE INTO instances SELECT ?, id, ?, ?, 0 FROM visits WHERE id = ?",
            ((uid, id_key(patient_id), patient_id, visit_id) for uid in uids),
        )


def mark_refiled(store: Store, seen: Misfiled, actor: str) -> None:
    """Somebody has removed it from the PACS."""
    with store.writing() as db:
        require(db, actor, Right.CORRECT)
        db.execute(
            "UPDATE instances SET withdrawn = 1 WHERE visit = ? AND patient_id = ?",
            (seen.visit_id, seen.filed_under),
        )
        audit.append(db, actor, audit.Action.CHANGED, f"visit:{seen.visit_id} removed from pacs")


def state(store: Store) -> Outbox:
    with store.reading() as db:
        rows = db.execute(
            f"""SELECT outbox.*, details, {_MAY_GO} AS may_go FROM outbox {_WHOSE}
            WHERE waiting ORDER BY refused DESC, outbox.rowid""",
            {"unsigned": connections.read(db).send_unsigned},
        ).fetchall()
        strays = db.execute(
            f"SELECT DISTINCT visit, details, patient_id FROM {_MISFILED}"
        ).fetchall()
    return Outbox(
        [_unsent(row) for row in rows if row["may_go"]],
        [Misfiled(visit, Patient.model_validate_json(who).id, old) for visit, who, old in strays],
        len({row["visit"] for row in rows if not row["may_go"]}),
    )


def count_problems(store: Store) -> int:
    """Of what will not mend itself: refusals, and visits under the wrong ID in the PACS."""
    with store.reading() as db:
        (count,) = db.execute(
            f"""SELECT (SELECT count(*) FROM outbox WHERE waiting AND refused)
            + count(DISTINCT visit) FROM {_MISFILED}"""
        ).fetchone()
    return int(count)


def _unsent(row: sqlite3.Row) -> Unsent:
    due = row["next_try"] and not row["refused"]
    return Unsent(
        row["visit"],
        Patient.model_validate_json(row["details"]).id,
        Target(row["target"]),
        bool(row["refused"]),
        row["tries"],
        datetime.fromtimestamp(row["next_try"]).astimezone() if due else None,
        row["cause"],
    )
