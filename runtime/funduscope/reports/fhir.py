"""A visit as a FHIR R4 Bundle: a DiagnosticReport, with an Observation per eye and condition."""

import json
import re
import uuid
from base64 import b64encode
from typing import Any
from urllib.parse import quote

from funduscope.clinical import Eye, Unphotographed
from funduscope.conditions import Condition
from funduscope.conditions.base import LOCAL, LOINC, SNOMED, Codes
from funduscope.locale import _
from funduscope.records.visit import Visit
from funduscope.reports import names, wording

Json = dict[str, Any]

# Never 105914-6, which is for cleared autonomous systems.
_DIABETIC_REPORT, _GENERAL_REPORT = "104212-6", "103592-2"
_DIABETIC = {"dr", "oedema"}
_HL7 = "http://terminology.hl7.org/CodeSystem"
_ABSENT_REASON = f"{_HL7}/data-absent-reason"
_URI = "urn:ietf:rfc:3986"
_UNNAMED_SYSTEM = "urn:funduscope:patient-id"
_SHARED = ("Patient", "Device", "Organization", "Practitioner")  # between visits
_BODY_SITE = {Eye.LEFT: "1290031003", Eye.RIGHT: "1290032005"}


def fhir_json(visit: Visit, clinic_name: str = "", pdf: bytes = b"", system: str = "") -> bytes:
    bundle = fhir_bundle(visit, clinic_name, pdf, system)
    return json.dumps(bundle, indent=2, ensure_ascii=False).encode()


def fhir_transaction(visit: Visit, clinic_name: str, pdf: bytes, system: str) -> Json:
    """Safe to repeat: the visit's own resources are replaced, and shared ones only created."""
    bundle = fhir_bundle(visit, clinic_name, pdf, system)
    for entry in bundle["entry"]:
        resource = entry["resource"]
        del resource["id"]
        kind, identifier = resource["resourceType"], resource["identifier"][0]
        token = "|".join(re.sub(r"[\\|,$]", r"\\\g<0>", identifier[k]) for k in ("system", "value"))
        search = f"identifier={quote(token, safe='')}"
        if kind in _SHARED:
            entry["request"] = {"method": "POST", "url": kind, "ifNoneExist": search}
        else:
            entry["request"] = {"method": "PUT", "url": f"{kind}?{search}"}
    report, *others = bundle["entry"]
    return bundle | {"type": "transaction", "entry": [*others, report]}


def fhir_bundle(visit: Visit, clinic_name: str = "", pdf: bytes = b"", system: str = "") -> Json:
    """The values are the clinician's once the visit is signed; the model's stay in the notes.

    `system` is that of the clinic's patient IDs.
    """
    system = system or _UNNAMED_SYSTEM
    screening, review, patient = visit.screening, visit.review, visit.patient
    entries: list[Json] = []

    def add(key: str, kind: str, **fields: object) -> Json:
        identity = uuid.uuid5(uuid.UUID(visit.id), key)
        filled = {name: value for name, value in fields.items() if value}
        resource = {"resourceType": kind, "id": str(identity), **filled}
        entries.append({"fullUrl": identity.urn, "resource": resource})
        return {"reference": identity.urn}

    def named(*parts: str) -> list[Json]:
        """An identifier that is the same in every visit of this clinic."""
        name = uuid.uuid5(uuid.NAMESPACE_URL, "\n".join((system, *parts)))
        return [{"system": _URI, "value": name.urn}]

    own = {
        "type": _concept("MRN", {f"{_HL7}/v2-0203": "MR"}),
        "system": system,
        "value": (visit.order and visit.order.patient_id)
        or patient.id,  # as the hospital spells it
    }
    own |= {"assigner": {"display": patient.issuer}} if patient.issuer else {}
    subject = add(
        "patient",
        "Patient",
        identifier=patient.id and [own],
        name=patient.name and [_human_name(*names.in_parts(visit), patient.name)],
        birthDate=patient.birth_date and patient.birth_date.isoformat(),
        gender=patient.sex,
    )
    device = add(
        "device",
        "Device",
        identifier=named("device", screening.bundle_sha256),
        deviceName=[{"name": f"Funduscope, bundle {screening.bundle_name}", "type": "model-name"}],
        version=[{"value": screening.bundle_sha256}],
    )
    clinic, signer = [], []
    if clinic_name:
        identifier = named("clinic", clinic_name)
        clinic.append(add("clinic", "Organization", identifier=identifier, name=clinic_name))
    if review:
        name = _human_name(*names.split(review.signed_by), review.signed_by)
        identifier = named("signer", review.signed_by)
        signer.append(add("signer", "Practitioner", identifier=identifier, name=[name]))
    taken = visit.time if visit.photographed == visit.time.date() else visit.photographed
    shared = {
        "status": _status(visit),
        "subject": subject,
        "effectiveDateTime": taken.isoformat(),
        "issued": visit.issued.isoformat(),
    }
    results = [
        add(
            f"{eye}-{condition}",
            "Observation",
            **shared,
            identifier=[_identifier(visit, f"{eye}-{condition}")],
            category=[_concept(_("Imaging"), {f"{_HL7}/observation-category": "imaging"})],
            **_observation(visit, eye, condition),
            device=device,
            performer=signer,
        )
        for condition in screening.conditions
        for eye in Eye
    ]
    standing = visit.standing
    said = [f"{standing.outcome.label}.", standing.worded, *screening.vision.lines()]
    for eye in Eye:
        said += [f"{eye.label}: {line}" for line in wording.open_warnings(visit, eye)]
    said += [visit.scope, visit.disclaimer]
    said += (
        [_("Clinician's note: {note}").format(note=review.note)] if review and review.note else []
    )
    reasons = [_concept(reason.text, {LOCAL: reason.tag}) for reason in standing.reasons or ()]
    title, accession = _("Retinal screening report"), []
    if visit.order and visit.order.accession:
        kind = _concept(_("Accession number"), {f"{_HL7}/v2-0203": "ACSN"})
        accession.append({"type": kind, "value": visit.order.accession})
    add(
        "report",
        "DiagnosticReport",
        **shared,
        identifier=[{"system": _URI, "value": uuid.UUID(visit.id).urn}, *accession],
        basedOn=[{"type": "ServiceRequest", "identifier": each} for each in accession],
        category=[_concept(_("Imaging"), {f"{_HL7}/v2-0074": "IMG"})],
        code={
            "coding": [{"system": LOINC, "code": code} for code in report_codes(visit)],
            "text": title,
        },
        presentedForm=pdf
        and [{"contentType": "application/pdf", "title": title, "data": b64encode(pdf).decode()}],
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


def _status(visit: Visit) -> str:
    if visit.review is None:
        return "preliminary"
    return "final" if len(visit.reviews) == 1 and not visit.review.revised else "amended"


def report_codes(visit: Visit) -> list[str]:
    """In LOINC: one for diabetic eye disease, and one for anything else that was screened for."""
    codes = (
        _DIABETIC_REPORT if condition in _DIABETIC else _GENERAL_REPORT
        for condition in visit.screening.conditions
    )
    return sorted(set(codes), reverse=True)


def _identifier(visit: Visit, key: str) -> Json:
    """Never an entry's `fullUrl`, which some servers replace wherever they find it."""
    return {"system": _URI, "value": uuid.uuid5(uuid.UUID(visit.id), f"identifier {key}").urn}


def _human_name(family: str, given: list[str], text: str) -> Json:
    return {
        key: part for key, part in {"text": text, "family": family, "given": given}.items() if part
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
