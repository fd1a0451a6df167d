"""The routes. Each is one use case of the `Clinic`."""

import threading
from datetime import date
from typing import Annotated, Any

import fastapi
from fastapi import APIRouter, Depends, File, Request, Response
from fastapi.responses import JSONResponse
from fastapi.security import HTTPBearer

from funduscope import Query
from funduscope.clinic.models import PAGE_SIZE
from funduscope.clinic.service import Clinic
from funduscope.clinical import Outcome
from funduscope_ui.api.errors import Error, Refusal
from funduscope_ui.api.shapes import Listed, NewVisit, Photographs, ShownVisit, VisitPage

router = APIRouter(
    prefix="/v1",
    dependencies=[Depends(HTTPBearer(auto_error=False))],  # the guard checks it
    responses={"4XX": {"model": Error}, "5XX": {"model": Error}},
)
_screening = threading.Semaphore(2)  # more would take memory and gain no speed


async def _clinic(request: Request) -> Clinic:
    clinic: Clinic = request.state.clinic
    return clinic


Caller = Annotated[Clinic, Depends(_clinic)]


def _stored(visit: str, clinic: Caller) -> str:
    if not clinic.has_visit(visit):
        raise Refusal(404, "not_found", "no such visit")
    return visit


async def _filters(
    patient: str | None = None,
    since: date | None = None,
    until: date | None = None,
    outcome: Outcome | None = None,
) -> Query:
    return Query(patient_id=patient, since=since, until=until, outcome=outcome)


Stored = Annotated[str, Depends(_stored)]
Filters = Annotated[Query, Depends(_filters)]


def _file(kind: str) -> dict[str, Any]:
    return {"response_class": Response, "responses": {200: {"content": {kind: {}}}}}


@router.post("/screen", response_model=dict[str, Any])
def screen(form: Annotated[Photographs, File()], clinic: Caller) -> Response:
    """Screen one patient and store nothing. It gives the result JSON of `funduscope screen`."""
    with _screening:
        patient, excuses = form.patient or None, form.unphotographed()
        result = clinic.screen(form.files(), patient, excuses, form.vision())
    return JSONResponse(result.to_dict())


@router.post("/visits", status_code=201, responses={200: {"model": ShownVisit}})
def store_visit(form: Annotated[NewVisit, File()], clinic: Caller, reply: Response) -> ShownVisit:
    """Screen and store a visit. The same photographs again give the stored one, with 200."""
    with _screening:
        details, excuses = form.details(), form.unphotographed()
        visit, new = clinic.store_visit(
            details, form.files(), excuses, form.accession, form.vision()
        )
    reply.status_code, reply.headers["Location"] = 201 if new else 200, f"/v1/visits/{visit.id}"
    return ShownVisit.in_full(visit)


@router.get("/visits", description=f"Newest first, {PAGE_SIZE} to a page. The first page is 0.")
def list_visits(
    query: Filters, clinic: Caller, page: Annotated[int, fastapi.Query(ge=0, le=10**9)] = 0
) -> VisitPage:
    found = clinic.search(query, page)
    return VisitPage(visits=[Listed.of(each) for each in found.visits], total=found.total)


@router.get("/visits.csv", **_file("text/csv"))
def export_visits(query: Filters, clinic: Caller) -> Response:
    """One row for each visit. It takes a clinician's or an admin's token."""
    return Response(clinic.csv(query), media_type="text/csv")


@router.get("/visits/{visit}")
def get_visit(visit_id: Stored, clinic: Caller) -> ShownVisit:
    return ShownVisit.in_full(clinic.visit(visit_id))


@router.get("/visits/{visit}/pdf", **_file("application/pdf"))
def get_pdf(visit_id: Stored, clinic: Caller) -> Response:
    return Response(clinic.pdf(visit_id), media_type="application/pdf")


@router.get("/visits/{visit}/letter", **_file("application/pdf"))
def get_letter(visit_id: Stored, clinic: Caller, language: str | None = None) -> Response:
    """For the patient. By default it is in their language, or else in the clinic's."""
    return Response(clinic.letter(visit_id, language), media_type="application/pdf")


@router.get("/visits/{visit}/fhir", **_file("application/fhir+json"))
def get_fhir(visit_id: Stored, clinic: Caller) -> Response:
    return Response(clinic.fhir(visit_id), media_type="application/fhir+json")
