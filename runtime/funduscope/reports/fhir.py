"""A visit as a FHIR R4 Bundle: a DiagnosticReport, with an Observation per eye and condition."""

import json
import uuid
from typing import Any

from funduscope.clinical import Eye, Unphotographed
from funduscope.conditions import Condition
from funduscope.conditions.base import LOCAL, LOINC, SNOMED, Codes
from funduscope.locale import _
from funduscope.records.visit import Visit
from funduscope.reports import wording

Json = dict[str, Any]

_ABSENT_REASON = "http://terminology.hl7.org/CodeSystem/data-absent-reason"
_REPORT = "104212-6"  # never 105914-6, which is for cleared autonomous systems
_BODY_SITE = {Eye.LEFT: "1290031003", Eye.RIGHT: "1290032005"}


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
    taken = visit.time if visit.photographed == visit.time.date() else visit.photographed
    shared = {
        "status": ("preliminary", "final", "amended")[min(len(visit.reviews), 2)],
        "subject": subject,
        "effectiveDateTime": taken.isoformat(),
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
    standing = visit.standing
    said = [f"{standing.outcome.label}.", standing.worded]
    for eye in Eye:
        said += [f"{eye.label}: {line}" for line in wording.warnings(screening.eyes[eye])]
    said += [screening.scope, screening.disclaimer]
    said += (
        [_("Clinician's note: {note}").format(note=review.note)] if review and review.note else []
    )
    reasons = [_concept(reason.text, {LOCAL: reason.tag}) for reason in standing.reasons or ()]
    add(
        "report",
        "DiagnosticReport",
        **shared,
        identifier=[{"system": "urn:ietf:rfc:3986", "value": uuid.UUID(visit.id).urn}],
        code=_concept(_("Retinal screening report"), {LOINC: _REPORT}),
        performer=clinic,
        resultsInterpreter=signer,
        result=results,
        conclusion=" ".join(said),
        conclusionCode=[
            _concept(standing.outcome.label, {LOCAL: standing.outcome.value}),
            *reasons,
        ],
    )
    entries.insert(0, entries.pop())
    return {
        "resourceType": "Bundle",
        "type": "collection",
        "timestamp": shared["issued"],
        "entry": entries,
    }


def _observation(visit: Visit, eye: Eye, condition: Condition) -> Json:
    record, definition = visit.screening.eyes[eye], condition.definition
    title = _("{condition}, {eye} eye").format(condition=_(definition.heading), eye=eye.word)
    method = _("Automated analysis of colour fundus photographs by Funduscope")
    if visit.review:
        method = _("{method}, reviewed by a clinician").format(method=method)
    fields: Json = {
        "code": _concept(title, definition.codes(eye)),
        "bodySite": _concept(eye.label, {SNOMED: _BODY_SITE[eye]}),
        "method": {"text": method},
    }
    if (value := visit.answer(eye).values.get(condition)) is not None:
        fields["valueCodeableConcept"] = _concept(
            definition.text(value), definition.value_codes(value)
        )
    elif record.photos:
        fields["dataAbsentReason"] = _concept(_("Could not be judged"), {_ABSENT_REASON: "unknown"})
    else:
        absent = record.unphotographed is Unphotographed.ABSENT
        reason = {_ABSENT_REASON: "not-applicable" if absent else "not-performed"}
        fields["dataAbsentReason"] = _concept(wording.without_photo(record), reason)
    notes = wording.warnings(record)
    if visit.review and record.photos:
        model = wording.answer_text(record.answer, condition)
        notes.insert(0, _("The model's answer: {answer}.").format(answer=model))
    fields["note"] = [{"text": note} for note in notes]
    if finding := record.findings.get(condition):
        name = _("{figure}, by the model").format(figure=_(definition.probability_label))
        fields["component"] = [
            {
                "code": _concept(name, {LOCAL: f"{condition}-probability"}),
                "valueQuantity": {"value": round(finding.probability, 4)},
            }
        ]
    return fields


def _concept(text: str, codes: Codes) -> Json:
    return {
        "coding": [{"system": system, "code": code} for system, code in codes.items()],
        "text": text,
    }
