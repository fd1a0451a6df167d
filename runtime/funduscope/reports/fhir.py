"""A visit as a FHIR R4 Bundle: a DiagnosticReport, with an Observation per eye and condition."""

import json
import uuid
from typing import Any

from funduscope.clinical import DISCLAIMER, Condition, Eye, Grade, Unphotographed
from funduscope.records.visit import Visit
from funduscope.reports import wording
from funduscope.screening.referral import Answer

Json = dict[str, Any]

_LOINC, _SNOMED = "http://loinc.org", "http://snomed.info/sct"
_ICD_11 = "http://id.who.int/icd/release/11/mms"
_ABSENT_REASON = "http://terminology.hl7.org/CodeSystem/data-absent-reason"
_LOCAL = "urn:funduscope:codes"

_REPORT = "104212-6"  # never 105914-6, which is for cleared autonomous systems
_SEVERITY = {Eye.LEFT: "71490-7", Eye.RIGHT: "71491-5"}
_BODY_SITE = {Eye.LEFT: "1290031003", Eye.RIGHT: "1290032005"}
_GRADES = {
    Grade.NONE: {_LOINC: "LA18643-9"},
    Grade.MILD: {_LOINC: "LA18644-7", _SNOMED: "312903003"},
    Grade.MODERATE: {_LOINC: "LA18645-4", _SNOMED: "312904009"},
    Grade.SEVERE: {_LOINC: "LA18646-2", _SNOMED: "312905005"},
    Grade.PROLIFERATIVE: {_LOINC: "LA18648-8", _SNOMED: "59276001"},
}
# SNOMED CT's code for glaucoma is a diagnosis, so it is not used.
_SUSPECT = {
    True: {_LOCAL: "glaucoma-suspect", _ICD_11: "9C60"},
    False: {_LOCAL: "not-glaucoma-suspect"},
}


def fhir_json(visit: Visit, clinic_name: str = "") -> bytes:
    return json.dumps(fhir_bundle(visit, clinic_name), indent=2, ensure_ascii=False).encode()


def fhir_bundle(visit: Visit, clinic_name: str = "") -> Json:
    """The values are the clinician's once the visit is signed; the model's stay in the notes."""
    screening, review, patient = visit.screening, visit.review, visit.patient
    entries: list[Json] = []

    def add(key: str, kind: str, **fields: object) -> Json:
        identity = uuid.uuid5(uuid.UUID(visit.id), key)
        filled = {name: value for name, value in fields.items() if value}
        resource = {"resourceType": kind, "id": str(identity), **filled}
        entries.append({"fullUrl": identity.urn, "resource": resource})
        return {"reference": identity.urn}

    subject = add(
        "patient",
        "Patient",
        identifier=patient.id and [{"value": patient.id}],
        name=patient.name and [{"text": patient.name}],
        birthDate=patient.birth_date and patient.birth_date.isoformat(),
        gender=patient.sex,
    )
    device = add(
        "device",
        "Device",
        deviceName=[{"name": f"Funduscope, bundle {screening.bundle_name}", "type": "model-name"}],
        version=[{"value": screening.bundle_sha256}],
    )
    clinic = [add("clinic", "Organization", name=clinic_name)] if clinic_name else []
    signer = [add("signer", "Practitioner", name=[{"text": review.signed_by}])] if review else []
    shared = {
        "status": ("preliminary", "final", "amended")[min(len(visit.reviews), 2)],
        "subject": subject,
        "effectiveDateTime": visit.time.isoformat(),
        "issued": (review or visit).time.isoformat(),
    }
    results = [
        add(
            f"{eye}-{condition}",
            "Observation",
            **shared,
            **_observation(visit, eye, condition),
            device=device,
            performer=signer,
        )
        for condition in screening.screened_for
        for eye in Eye
    ]
    outcome = visit.standing.outcome
    note = f"Clinician's note: {review.note}" if review and review.note else ""
    said = (f"{outcome.label}.", visit.standing.advice, screening.scope, DISCLAIMER, note)
    add(
        "report",
        "DiagnosticReport",
        **shared,
        identifier=[{"system": "urn:ietf:rfc:3986", "value": uuid.UUID(visit.id).urn}],
        code=_concept("Retinal screening report", {_LOINC: _REPORT}),
        performer=clinic,
        resultsInterpreter=signer,
        result=results,
        conclusion=" ".join(filter(None, said)),
        conclusionCode=[_concept(outcome.label, {_LOCAL: outcome.value})],
    )
    entries.insert(0, entries.pop())
    return {
        "resourceType": "Bundle",
        "type": "collection",
        "timestamp": shared["issued"],
        "entry": entries,
    }


def _observation(visit: Visit, eye: Eye, condition: Condition) -> Json:
    record = visit.screening.eyes[eye]
    code = {_LOINC: _SEVERITY[eye]} if condition is Condition.DR else {_LOCAL: "glaucoma-screening"}
    method = "Automated analysis of colour fundus photographs by Funduscope"
    fields: Json = {
        "code": _concept(f"{wording.HEADINGS[condition]}, {eye} eye", code),
        "bodySite": _concept(eye.label, {_SNOMED: _BODY_SITE[eye]}),
        "method": {"text": method + (", reviewed by a clinician" if visit.review else "")},
    }
    if value := _value(visit.answer(eye), condition):
        fields["valueCodeableConcept"] = value
    elif record.photos:
        fields["dataAbsentReason"] = _concept("Could not be judged", {_ABSENT_REASON: "unknown"})
    else:
        absent = record.unphotographed is Unphotographed.ABSENT
        reason = {_ABSENT_REASON: "not-applicable" if absent else "not-performed"}
        fields["dataAbsentReason"] = _concept(wording.without_photo(record), reason)
    if visit.review and record.photos:
        fields["note"] = [
            {"text": f"The model's answer: {wording.answer_text(record.answer, condition)}."}
        ]
    if finding := wording.finding_of(record, condition):
        name = f"{wording.PROBABILITY_OF[condition]}, by the model"
        fields["component"] = [
            {
                "code": _concept(name, {_LOCAL: f"{condition}-probability"}),
                "valueQuantity": {"value": round(finding.probability, 4)},
            }
        ]
    return fields


def _value(answer: Answer, condition: Condition) -> Json | None:
    text = wording.answer_text(answer, condition)
    if condition is Condition.DR:
        return None if answer.grade is None else _concept(text, _GRADES[answer.grade])
    return None if answer.suspect is None else _concept(text, _SUSPECT[answer.suspect])


def _concept(text: str, codes: dict[str, str]) -> Json:
    return {
        "coding": [{"system": system, "code": code} for system, code in codes.items()],
        "text": text,
    }
