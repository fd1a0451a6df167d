"""The audit log as an admin reads it: filtered, a page at a time, and with logins for accounts."""

import re
from dataclasses import dataclass
from datetime import date

from funduscope.clinic.audit import Action, Entry
from funduscope.locale import _
from funduscope.records.patient import id_key
from funduscope.store import Store

AUDIT_PAGE_SIZE = 50


@dataclass(frozen=True)
class AuditQuery:
    """Each part that is given narrows the search."""

    login: str = ""  # of who did it, or of the account that it was done to
    action: Action | None = None
    patient_id: str = ""  # entries about them, their visits, saved or not, or their files
    since: date | None = None
    until: date | None = None


@dataclass(frozen=True)
class AuditPage:
    entries: list[Entry]  # newest first
    about: list[str]  # each one's subject, in words
    total: int


def search(store: Store, query: AuditQuery, page: int | None = 0) -> AuditPage:
    """With no `page`, all that match."""
    given = {
        """EXISTS (SELECT 1 FROM accounts WHERE key = :login
            AND (id = actor OR subject LIKE 'account:' || id || '%'))""": query.login,
        "action = :action": query.action,
        """(EXISTS (SELECT 1 FROM patients LEFT JOIN visits ON patient = patients.id
            WHERE key = :patient AND (instr(subject, patients.id) OR instr(subject, visits.id)))
        OR substr(subject, 1, instr(subject || ' ', ' ') - 1) IN (
            SELECT subject FROM mentions WHERE key = :patient
            UNION SELECT 'file:' || arrivals.number FROM patients
            JOIN visits ON patient = patients.id JOIN arrivals ON visit = visits.id
            WHERE patients.key = :patient
        ))""": query.patient_id,
        "time >= :since": query.since,
        "substr(time, 1, 10) <= :until": query.until,
    }
    where = " AND ".join(["1", *(condition for condition, value in given.items() if value)])
    values = {
        "login": id_key(query.login),
        "action": query.action,
        "patient": id_key(query.patient_id),
        "since": str(query.since),
        "until": str(query.until),
        "size": -1 if page is None else AUDIT_PAGE_SIZE,
        "start": (page or 0) * AUDIT_PAGE_SIZE,
    }
    with store.reading() as db:
        logins = dict(map(tuple, db.execute("SELECT id, login FROM accounts")))
        (total,) = db.execute(f"SELECT count(*) FROM audit WHERE {where}", values).fetchone()
        rows = db.execute(
            f"""SELECT time, actor, action, subject FROM audit WHERE {where}
            ORDER BY number DESC LIMIT :size OFFSET :start""",
            values,
        )
        found = [Entry(time, logins.get(actor, actor), *rest) for time, actor, *rest in rows]
    return AuditPage(found, [_in_words(entry.subject, logins) for entry in found], total)


def _in_words(subject: str, logins: dict[str, str]) -> str:
    if found := re.match(r"account:(\w+)", subject):
        return f"account {logins.get(found[1], found[1])}{subject[found.end() :]}"
    if found := re.match(r"visits:(\S*)", subject):
        count = len(list(filter(None, found[1].split(","))))
        return _("{count} visits").format(count=count) + subject[found.end() :]
    return subject
