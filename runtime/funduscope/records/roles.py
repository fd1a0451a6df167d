"""What each kind of staff account may do."""

from enum import StrEnum


class Role(StrEnum):
    OPERATOR = "operator"
    CLINICIAN = "clinician"
    ADMIN = "admin"


class Right(StrEnum):
    """What takes more than an operator, who screens, looks up visits and prints reports."""

    SIGN = "sign"
    EXPORT = "export"  # many visits at once
    CORRECT = "correct"  # a patient's details
    ADMINISTER = "administer"  # settings, accounts, the audit log and erasure


RIGHTS: dict[Role, set[Right]] = {
    Role.OPERATOR: set(),
    Role.CLINICIAN: {Right.SIGN, Right.EXPORT, Right.CORRECT},
    Role.ADMIN: {Right.EXPORT, Right.CORRECT, Right.ADMINISTER},
}
