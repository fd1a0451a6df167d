"""Which Patient on a FHIR server is known to be which of ours."""

import sqlite3

from funduscope.errors import RefusedError
from funduscope.locale import _
from funduscope.records.patient import Patient, Record


class Chart(Record):
    address: str
    patient: Patient  # as the server describes them


class MismatchError(RefusedError):
    """The server has somebody else under this ID, until a person says that it is the same one."""

    def __init__(self, chart: Chart) -> None:
        cause = _("the server's patient with this ID is {details}")
        super().__init__(cause.format(details=chart.patient.details))
        self.chart = chart


def is_linked(db: sqlite3.Connection, visit_id: str, address: str) -> bool:
    query = "SELECT 1 FROM charts JOIN visits USING (patient) WHERE id = ? AND address = ?"
    return db.execute(query, (visit_id, address)).fetchone() is not None


def link(db: sqlite3.Connection, visit_id: str, address: str, made: bool) -> None:
    query = "REPLACE INTO charts SELECT patient, ?, ? FROM visits WHERE id = ?"
    db.execute(query, (address, made, visit_id))


def forget_confirmations(db: sqlite3.Connection, opaque_patient_id: str) -> None:
    """They were given for other details than the patient has now."""
    db.execute("DELETE FROM charts WHERE patient = ? AND NOT made", (opaque_patient_id,))
