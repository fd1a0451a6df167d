"""What is still to be sent. A row asks for a visit to be sent as it then stands."""

import sqlite3
import time
from collections.abc import Collection
from dataclasses import dataclass
from datetime import datetime
from enum import StrEnum

from funduscope.clinic import audit
from funduscope.clinic.accounts.roles import Right, require
from funduscope.clinic.outbox import charts
from funduscope.clinic.outbox.charts import Chart, MismatchError
from funduscope.clinic.settings import connections
from funduscope.errors import PeerError, RecordsError, StaleError, UnreachableError, one_line
from funduscope.locale import _
from funduscope.records.patient import Patient
from funduscope.store import Store

_FIRST_WAIT, _LONGEST_WAIT = 2, 300  # seconds
_LEASE = 600  # seconds for which other processes leave a claimed row alone
_HOUR = 3600  # after which a refused visit is tried again, and any that waits needs attention
_LONGEST_ASKED = 86_400  # seconds that a peer may ask us to wait
_AFRESH = "refused = 0, tries = 0, faults = 0, next_try = 0"

WHOSE = "JOIN visits ON visits.id = visit JOIN patients ON patients.id = patient"
COPIES = """(
    SELECT DISTINCT visit, 'pacs' AS target, key AS filed_key, patient_id, 1 AS stuck FROM instances
    WHERE NOT withdrawn UNION ALL
    SELECT visit, target, key, patient_id, tries > 0 FROM filed JOIN outbox USING (visit)
    WHERE target = 'fhir'
)"""
_MISFILED = f"{COPIES} {WHOSE} WHERE stuck AND filed_key != key"
_OVERDUE = f"(refused OR :now - since > {_HOUR})"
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
    overdue: bool  # it is refused, or has waited for an hour
    doubt: Chart | None  # the server's patient, if that may be somebody else


@dataclass(frozen=True)
class Removal:
    """What a peer still has of a patient who was erased here."""

    number: int
    target: Target
    identifiers: str


@dataclass(frozen=True)
class Misfiled:
    """A peer has a visit under an ID that is no longer its patient's."""

    visit_id: str
    patient_id: str
    filed_under: str
    target: Target


@dataclass(frozen=True)
class Pending:
    unsent: list[Unsent]  # the refused first
    misfiled: list[Misfiled]
    awaiting_signature: int
    removals: list[Removal]


def enqueue(db: sqlite3.Connection, visit_id: str) -> None:
    """Within the transaction that stores or changes the visit."""
    if db.execute(
        "SELECT 1 FROM visits WHERE id = ? AND member IS NOT NULL", (visit_id,)
    ).fetchone():
        return  # its own clinic sends it
    configured = connections.read(db)
    targets = _flagged(db)
    targets |= {Target.PACS} if configured.pacs else set()
    targets |= {Target.FHIR} if configured.fhir_server else set()
    db.executemany(
        "INSERT OR IGNORE INTO outbox (visit, target) VALUES (?, ?)",
        ((visit_id, target) for target in targets),
    )
    db.execute(
        f"""UPDATE outbox SET revision = revision + 1, waiting = 1, {_AFRESH}, cause = '',
        doubt = NULL, since = CASE WHEN waiting AND tries THEN since ELSE ? END WHERE visit = ?""",
        (time.time(), visit_id),
    )


def resend_patient(db: sqlite3.Connection, opaque_id: str) -> None:
    """Only what has gone out already needs correcting."""
    query = "SELECT id FROM visits WHERE patient = ? AND id IN (SELECT visit FROM outbox)"
    for (visit_id,) in db.execute(query, (opaque_id,)).fetchall():
        enqueue(db, visit_id)


def flag_targets(store: Store, targets: Collection[Target]) -> None:
    """Those on a service's command line. Visits wait for them even while it is stopped."""
    with store.reading() as db:
        new = set(targets) - _flagged(db)
    if new:
        with store.writing() as db:
            db.executemany(
                "REPLACE INTO flagged_targets VALUES (?, ?)", ((t, time.time()) for t in new)
            )


def forget_target(store: Store, target: Target, actor: str) -> None:
    """The clinic no longer sends there, so what waits for it is given up."""
    with store.writing() as db:
        require(db, actor, Right.ADMINISTER)
        configured = connections.read(db)
        if configured.pacs if target is Target.PACS else configured.fhir_server:
            raise RecordsError(f"{target}: clear its address in Settings first")
        db.execute("DELETE FROM flagged_targets WHERE target = ?", (target,))
        db.execute("DELETE FROM outbox WHERE target = ?", (target,))
        audit.append(db, actor, audit.Action.CHANGED, f"outbox no longer for {target}")


def _flagged(db: sqlite3.Connection) -> set[Target]:
    return {Target(name) for (name,) in db.execute("SELECT target FROM flagged_targets")}


def wake(store: Store) -> None:
    """Try all that waits at once, as on starting. New flags may have mended a refusal too."""
    with store.writing() as db:
        db.execute("UPDATE outbox SET refused = 0, next_try = 0, claimed = 0 WHERE waiting")


def claim(store: Store, target: Target, unsigned: bool) -> Claim | None:
    """Rows that are due take turns. A try that lies ahead comes from a clock that was put back."""
    values = {"target": target, "unsigned": unsigned, "now": time.time()}
    query = f"""SELECT visit, revision, tries, faults FROM outbox
        WHERE waiting AND target = :target AND {_MAY_GO}
        AND NOT (refused AND :now - last_try BETWEEN 0 AND {_HOUR})
        AND (next_try <= :now OR last_try > :now)
        AND NOT EXISTS (
            SELECT 1 FROM pauses WHERE target = :target AND until - :now BETWEEN 0
            AND {_LONGEST_ASKED}
        )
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
            """UPDATE outbox SET waiting = revision != ?, sent = 1, claimed = 0, cause = '',
            refused = 0, doubt = NULL WHERE visit = ? AND target = ?""",
            (sent.revision, sent.visit_id, sent.target),
        )
        db.execute("UPDATE outbox SET next_try = 0 WHERE waiting AND target = ?", (sent.target,))
        audit.append(db, actor, audit.Action.EXPORTED, f"visit:{sent.visit_id} to {sent.target}")


def failed(store: Store, tried: Claim, error: Exception, for_good: bool) -> None:
    """If the peer is away, the other rows share this one's wait instead of each timing out."""
    away, now = isinstance(error, UnreachableError), time.time()
    asked = min(error.retry_after, _LONGEST_ASKED) if isinstance(error, PeerError) else 0
    next_try = now + max(asked, min(_LONGEST_WAIT, _FIRST_WAIT * 2 ** min(tried.tries, 16)))
    doubt = error.chart.model_dump_json() if isinstance(error, MismatchError) else None
    own = (tried.visit_id, tried.target, tried.revision)
    with store.writing() as db:
        if asked > 0:  # for visits that are stored meanwhile too
            db.execute("REPLACE INTO pauses VALUES (?, ?)", (tried.target, now + asked))
        query = "SELECT refused FROM outbox WHERE visit = ? AND target = ? AND revision = ?"
        if for_good and not any(refused for (refused,) in db.execute(query, own)):
            said = f"visit:{tried.visit_id} refused by {tried.target}"
            audit.append(db, audit.SERVICE, audit.Action.CHANGED, said)
        db.execute(
            """UPDATE outbox SET tries = tries + 1, next_try = ?, cause = ?, claimed = 0
            WHERE waiting AND target = ? AND (visit = ? OR ? AND NOT refused)""",
            (next_try, one_line(error), tried.target, tried.visit_id, away),
        )
        db.execute(
            """UPDATE outbox SET refused = ?, faults = faults + ?, doubt = ?
            WHERE visit = ? AND target = ? AND revision = ?""",
            (for_good, not away, doubt, *own),
        )


def confirm_patient(store: Store, seen: Unsent, actor: str) -> None:
    """The server's patient is ours, although their details differ."""
    with store.writing() as db:
        require(db, actor, Right.CORRECT)
        query = "SELECT doubt FROM outbox WHERE visit = ? AND target = ?"
        (doubt,) = db.execute(query, (seen.visit_id, seen.target)).fetchone() or (None,)
        if not (seen.doubt and doubt == seen.doubt.model_dump_json()):
            raise StaleError(_("this visit no longer waits for that; look again"))
        charts.link(db, seen.visit_id, seen.doubt.address, made=False)
        db.execute(
            f"UPDATE outbox SET {_AFRESH}, doubt = NULL, cause = '' WHERE doubt = ?", (doubt,)
        )
        said = f"visit:{seen.visit_id} patient confirmed on {seen.target}"
        audit.append(db, actor, audit.Action.CHANGED, said)


def try_again(store: Store, actor: str) -> None:
    with store.writing() as db:
        db.execute(f"UPDATE outbox SET {_AFRESH} WHERE waiting")
        db.execute("DELETE FROM pauses")
        audit.append(db, actor, audit.Action.CHANGED, "outbox tried again")


def state(store: Store) -> Pending:
    with store.reading() as db:
        rows = db.execute(
            f"""SELECT outbox.*, details, {_MAY_GO} AS may_go, {_OVERDUE} AS overdue
            FROM outbox {WHOSE} WHERE waiting ORDER BY refused DESC, outbox.rowid""",
            {"unsigned": connections.read(db).send_unsigned, "now": time.time()},
        ).fetchall()
        strays = [
            Misfiled(visit, Patient.model_validate_json(who).id, old, Target(target))
            for visit, who, old, target in db.execute(
                f"SELECT visit, details, patient_id, target FROM {_MISFILED}"
            )
        ]
        removals = [
            Removal(n, Target(t), text) for n, t, text in db.execute("SELECT * FROM removals")
        ]
    held = {row["visit"] for row in rows if not row["may_go"]}
    return Pending([_unsent(row) for row in rows if row["may_go"]], strays, len(held), removals)


def count_problems(store: Store) -> int:
    """Of all that needs a person."""
    with store.reading() as db:
        (count,) = db.execute(
            f"""SELECT (SELECT count(*) FROM outbox WHERE waiting AND {_MAY_GO} AND {_OVERDUE})
            + (SELECT count(*) FROM removals) + count(DISTINCT visit) FROM {_MISFILED}""",
            {"unsigned": connections.read(db).send_unsigned, "now": time.time()},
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
        bool(row["overdue"]),
        Chart.model_validate_json(row["doubt"]) if row["doubt"] else None,
    )
