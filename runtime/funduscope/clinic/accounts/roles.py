"""What each kind of staff account may do."""

import sqlite3
from enum import StrEnum

from funduscope.errors import AccessError
from funduscope.locale import _


class Role(StrEnum):
    OPERATOR = "operator"
    CLINICIAN = "clinician"
    ARBITER = "arbiter"
    ADMIN = "admin"

    @property
    def label(self) -> str:
        return {
            "operator": _("operator"),
            "clinician": _("clinician"),
            "arbiter": _("arbiter"),
            "admin": _("admin"),
        }[self]


class Right(StrEnum):
    """What takes more than an operator, who screens, looks up visits and prints reports."""

    SIGN = "sign"
    ARBITRATE = "arbitrate"
    EXPORT = "export"  # many visits at once
    CORRECT = "correct"  # a patient's details
    ADMINISTER = "administer"  # settings, accounts, the audit log and erasure


RIGHTS: dict[Role, set[Right]] = {
    Role.OPERATOR: set(),
    Role.CLINICIAN: {Right.SIGN, Right.EXPORT, Right.CORRECT},
    Role.ARBITER: {Right.SIGN, Right.ARBITRATE, Right.EXPORT, Right.CORRECT},
    Role.ADMIN: {Right.EXPORT, Right.CORRECT, Right.ADMINISTER},
}


def require(db: sqlite3.Connection, actor: str, right: Right) -> str | None:
    """Refuse an account that lacks the right, and give the name of one that has it.

    It runs in the transaction that it guards. An actor that is no account owns the files anyway.
    """
    row = db.execute("SELECT name, role, active FROM accounts WHERE id = ?", (actor,)).fetchone()
    if row and not (row["active"] and right in RIGHTS[Role(row["role"])]):
        raise refusal(right)
    return str(row["name"]) if row else None


def refusal(right: Right) -> AccessError:
    return AccessError(
        {
            Right.SIGN: _("only a clinician may sign or review visits"),
            Right.ARBITRATE: _("only an arbiter may settle a disagreement"),
            Right.EXPORT: _("only a clinician or an admin may export many visits"),
            Right.CORRECT: _("only a clinician or an admin may correct a patient's records"),
            Right.ADMINISTER: _("only an admin may do this"),
        }[right]
    )
