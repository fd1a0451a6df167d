"""File a visit in the right patient's chart on a FHIR server."""

import json
import re
from itertools import zip_longest

from funduscope.clinic.outbox import charts, copies
from funduscope.clinic.outbox.charts import Chart, MismatchError
from funduscope.clinic.settings.connections import Connections, identifier_system
from funduscope.clinic.visits import archive
from funduscope.clinic.visits.exports import report_of
from funduscope.connect.fhir_client import FhirClient, RejectedError
from funduscope.errors import RefusedError
from funduscope.locale import _
from funduscope.photo.files.identity import birth_date
from funduscope.records.identity import difference, in_doubt
from funduscope.records.patient import Patient, Sex, id_key
from funduscope.records.visit import Visit
from funduscope.reports.fhir import Json, fhir_transaction
from funduscope.store import Store

_FEW = 8  # entries; Medplum takes no more in a transaction that has conditions
_DETAILS = ("name", "birthDate", "gender")


class FhirServer:
    def __init__(self, connections: Connections) -> None:
        self._settings, self._client = connections, FhirClient(connections)

    def check(self) -> None:
        """That it is a FHIR server, and that it accepts our credentials."""
        self._client.bundle("Patient?identifier=funduscope-test&_count=1")

    def send(self, store: Store, visit: Visit) -> None:
        """A Patient is made or changed only in our own identifier system, never in a hospital's."""
        clinic, system = (
            archive.clinic_of(store, visit.id),
            identifier_system(store, self._settings),
        )
        bundle = fhir_transaction(visit, clinic, report_of(store, visit), system)
        ours, *entries = bundle["entry"]
        own_system, known = not self._settings.identifier_system, {}
        if theirs := self._find(ours):
            known[ours["fullUrl"]] = reference = f"Patient/{theirs['id']}"
            self._check_identity(store, visit, theirs, f"{self._client.base}/{reference}")
            details = {key: ours["resource"][key] for key in _DETAILS if key in ours["resource"]}
            if own_system and theirs | details != theirs:
                entries.insert(
                    0,
                    {"resource": theirs | details, "request": {"method": "PUT", "url": reference}},
                )
        elif own_system:
            entries.insert(0, ours)
        else:
            cause = _("the server has no patient with this ID; register them there, or correct it")
            raise RefusedError(cause)
        copies.note_filing(store, visit, done=False)
        try:
            self._post(bundle, entries, known)
        except RejectedError:  # the report is last, so it is never partial
            for start in range(0, len(entries), _FEW):
                self._post(bundle, entries[start : start + _FEW], known, in_parts=True)
        copies.note_filing(store, visit, done=True)
        if own_system and ours["fullUrl"] in known:
            with store.writing() as db:
                charts.link(
                    db, visit.id, f"{self._client.base}/{known[ours['fullUrl']]}", made=True
                )

    def _find(self, ours: Json) -> Json | None:
        """A server may ignore what it was asked, so its answer is checked."""
        wanted = ours["resource"]["identifier"][0]
        answer = self._client.bundle(f"Patient?{ours['request']['ifNoneExist']}")
        found: list[Json] = [
            each
            for each in (entry.get("resource") or {} for entry in answer.get("entry") or [])
            if each.get("resourceType") == "Patient"
            and any(
                own.get("system") == wanted["system"]
                and id_key(own.get("value", "")) == id_key(wanted["value"])
                for own in each.get("identifier") or []
            )
        ]
        current = [each for each in found if not _is_retired(each)]
        if len(current) > 1:
            raise RefusedError(_("the server has several patients with this ID"))
        if found and not current:
            raise RefusedError(_("the server's patient with this ID is inactive, or was merged"))
        return next(iter(current), None)

    def _check_identity(self, store: Store, visit: Visit, theirs: Json, address: str) -> None:
        with store.reading() as db:
            if charts.is_linked(db, visit.id, address):
                return
        ours, described = visit.patient, _described(theirs, visit.patient.id)
        born, our_day = str(theirs.get("birthDate") or ""), str(ours.birth_date or "")
        partly_other = our_day and len(born) < len(our_day) and not our_day.startswith(born)
        if partly_other or all(
            difference(each, ours) or in_doubt(each, ours) for each in described
        ):
            raise MismatchError(Chart(address=address, patient=described[0]))

    def _post(
        self, bundle: Json, entries: list[Json], known: dict[str, str], in_parts: bool = False
    ) -> None:
        """It refers to what is `known` by its place on the server, and adds what it makes."""

        def resolved(part: Json) -> Json:
            return part | (
                {"reference": known[to]} if (to := part.get("reference", "")) in known else {}
            )

        entries = json.loads(json.dumps(entries), object_hook=resolved)
        answer = self._client.bundle(posted=bundle | {"entry": entries})
        responses = [entry.get("response") or {} for entry in answer.get("entry") or []]
        for entry, response in zip_longest(entries, responses[: len(entries)], fillvalue=Json()):
            # A server that treats it as a batch answers 200 even if a part has failed.
            if not (status := str(response.get("status", "200"))[:3]).startswith("2"):
                raise self._client.failure(self._client.base, int(status), response.get("outcome"))
            if made := re.search(
                r"([A-Z]\w+/[\w.-]+)(/_history/.*)?$", str(response.get("location"))
            ):
                known[str(entry.get("fullUrl", made[1]))] = made[1]
            elif in_parts:
                raise self._client.no_fhir()


def _is_retired(patient: Json) -> bool:
    links = patient.get("link") or []
    return patient.get("active") is False or any(
        each.get("type") == "replaced-by" for each in links
    )


def _described(patient: Json, patient_id: str) -> list[Patient]:
    """Once under each of their names."""
    names = [
        " ".join([*(name.get("given") or ()), name.get("family") or ""]).strip()
        or name.get("text", "")
        for name in patient.get("name") or ()
    ]
    sex = next((each for each in Sex if each == patient.get("gender")), None)
    born = birth_date(str(patient.get("birthDate") or ""))
    return [
        Patient(id=patient_id, name=name[:100], birth_date=born, sex=sex)
        for name in [*filter(None, names)] or [""]
    ]
