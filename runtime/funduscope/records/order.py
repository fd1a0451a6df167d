"""The hospital's own references for a visit, from its worklist or from a photograph's tags."""

from typing import TYPE_CHECKING

from funduscope.records.patient import Line, Patient, Record, id_key

if TYPE_CHECKING:  # pydicom is slow to import
    from funduscope.photo.files.dicom_header import DicomTags


class Order(Record):
    """Text is as DICOM writes it, and empty where it was not given."""

    patient_id: Line = ""
    patient_name: Line = ""
    accession: Line = ""
    study_uid: Line = ""
    study_id: Line = ""
    study_date: Line = ""
    study_time: Line = ""
    referrer: Line = ""

    def is_for(self, patient: Patient) -> bool:
        """Not once the visit has moved to somebody else, whose study this is not."""
        return not self.patient_id or id_key(self.patient_id) == id_key(patient.id)

    def is_same_as(self, other: "Order") -> bool:
        """Whether one patient's two sets of references are to one request."""
        if self.accession and other.accession:
            return self.accession == other.accession
        if self.study_uid or other.study_uid:
            return self.study_uid == other.study_uid
        return (self.accession, self.study_date) == (other.accession, other.study_date)

    def completed_from(self, other: "Order") -> "Order":
        """Only within one patient's references."""
        if not self.is_for(Patient(id=other.patient_id)):
            return self
        return Order(**{name: value or getattr(other, name) for name, value in self})


def order_in(tags: "DicomTags") -> Order:
    return Order(**{name: getattr(tags, name) for name in Order.model_fields})


class Appointment(Record):
    """An entry of the worklist."""

    patient: Patient
    order: Order
    time: Line = ""  # as HH:MM
    description: Line = ""
