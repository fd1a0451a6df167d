"""Clinics and a centre, with graders."""

from funduscope import Answer, Clinic, Eye, Grade, Role, Store
from funduscope.clinic.visits import saving
from funduscope.records import rules
from tests.support.visits import copied

PASSWORD = "correct horse"
GRADERS = (
    ("ada", "Ada Obi", Role.ADMIN),
    ("gil", "Gil Grader", Role.CLINICIAN),
    ("hana", "Hana Grader", Role.CLINICIAN),
    ("omar", "Dr Omar", Role.ARBITER),
)


def graders_of(store):
    for account in GRADERS:
        Clinic.as_owner(store).add_account(*account, PASSWORD)
    return [Clinic(store).log_in(login, PASSWORD) for login, *_ in GRADERS[1:]]


def member_of(centre, name, folder):
    store = Store(folder / name)
    Clinic.as_owner(store).programme.join(name, Clinic.as_owner(centre).programme.invite(name))
    return store


def graded(left=Grade.NONE):
    clear = {"dr": Grade.NONE, "glaucoma": False, "oedema": False, "other_disease": False}
    return {Eye.LEFT: Answer.of(clear | {"dr": left}), Eye.RIGHT: Answer.of(clear)}


def seen_at(store, screened, patient, left=Grade.NONE, **changes):
    """A visit in whose left eye the model found that grade."""
    visit, files = copied(screened, patient, **changes)
    eyes = dict(visit.screening.eyes)
    found = eyes[Eye.LEFT].dr.model_copy(update={"grade": left})
    eyes[Eye.LEFT] = eyes[Eye.LEFT].model_copy(update={"dr": found})
    screening = visit.screening.model_copy(update={"eyes": eyes})
    visit = rules.afresh(visit.model_copy(update={"screening": screening}), ())
    return saving.save(store, visit, files, "test")
