"""Keep each patient's day of recall, and their count of invitations, true to their visits."""

import sqlite3

from funduscope.clinical import Outcome

_REFRESH = (
    # Somebody screened elsewhere is due a year later. A referral or a retake is the work list's.
    f"""UPDATE register SET (screened, due, retinopathy) = (
        SELECT nullif(max(coalesce(photographed, ''), coalesce(last_screened, '')), ''), CASE
            WHEN visits.id IS NOT NULL AND visits.due IS NULL AND stage IS NOT 'not_recorded'
                THEN NULL
            WHEN last_screened > coalesce(photographed, '') THEN date(last_screened, '+1 year')
            WHEN outcome = '{Outcome.INCONCLUSIVE}' THEN NULL
            WHEN visits.id IS NOT NULL THEN visits.due
            ELSE coalesce(min(register.due, listed), listed) END, coalesce(visits.retinopathy, 0)
        FROM (SELECT 1) LEFT JOIN visits INDEXED BY visits_by_patient
        ON visits.patient = register.patient AND latest
    ) WHERE """,
    """UPDATE register SET (invitations, invited) = (
        SELECT count(*), max(day) FROM contacts WHERE contacts.patient = register.patient
        AND kind IN ('letter', 'call') AND day > coalesce(screened, '') AND number > (
            SELECT coalesce(max(number), 0) FROM contacts
            WHERE contacts.patient = register.patient AND kind = 'restart'
        )
    ) WHERE """,
)


def refresh(db: sqlite3.Connection, opaque: str) -> None:
    for statement in _REFRESH:
        db.execute(f"{statement} patient = ?", (opaque,))


def refresh_all(db: sqlite3.Connection) -> None:
    days, invitations = _REFRESH
    db.execute(f"{days} 1")
    db.execute(f"{invitations} patient IN (SELECT patient FROM contacts)")
