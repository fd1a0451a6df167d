import json
from datetime import date, timedelta

import pytest

from funduscope import Answer, Clinic, Condition, Eye, Grade, Outcome
from funduscope.clinic.accounts.roles import Role
from funduscope.clinic.visits import saving
from funduscope.errors import AccessError, RecordsError
from funduscope.evaluation.validation.verdicts import Validation
from funduscope.evaluation.validation.words import to_dict
from funduscope.records.patient import Patient
from tests.support.visits import copied, sign


@pytest.fixture
def add(store, screened):
    """A visit at which the model gave `model` and, if it was signed, the clinician `signed`."""
    numbers = iter(range(1, 1000))

    def add(model=0, signed=None, sampled=False, patient=None, outcome=None, days_ago=0):
        number = 10 * next(numbers) + (not sampled)
        outcome = outcome or (Outcome.REFER if model else Outcome.NO_REFERRAL)
        who = patient or str(number)
        visit, files = copied(screened, who, days_ago, f"{number:032x}", outcome=outcome)
        eye = visit.screening.eyes[Eye.LEFT]
        found = None if model is None else eye.dr.model_copy(update={"grade": Grade(model)})
        visit.screening.eyes[Eye.LEFT] = eye.model_copy(update={"dr": found})
        visit = saving.save(store, visit, files, "test")
        if signed is None:
            return visit
        return sign(store, visit, "as seen", left=Answer(Grade(signed), False))

    return add


def report(store, **options):
    cohort = Clinic.as_owner(store).validation.of_signed_visits(only=[Condition.DR], **options)
    return to_dict(Validation(cohort))


def test_the_sample_stands_for_all_who_were_cleared(store, add):
    for _ in range(3):
        add(2, signed=2)
    add(2)  # still waiting
    add(0, signed=2, sampled=True)
    add(0, signed=0, sampled=True)
    add(0, signed=2)  # picked out by the clinician
    add(0, signed=2, outcome=Outcome.REFER)  # referred for vision, so seen for certain
    for _ in range(7):
        add(0)
    found = report(store)
    table = found["conditions"]["dr"]["table"]
    assert table["with"] == {"referred": 4, "cleared": 5 + 1, "no_result": 0}
    assert table["without"] == {"referred": 0, "cleared": 5, "no_result": 0}
    assert found["conditions"]["dr"]["sensitivity"]["value"] == 0.4
    assert (found["patients"], found["screened"]) == (6, 15)
    assert "waiting for review: 1." in found["remarks"][0]


def test_referrals_alone_give_no_sensitivity(store, add):
    for model, signed in ((2, 2), (0, None), (0, 0)):
        add(model, signed)
    found = report(store)
    assert found["conditions"]["dr"]["sensitivity"]["value"] is None
    assert "until more of the review queue, cleared visits too, is signed" in found["summary"]


def test_a_patient_counts_once_by_their_first_visit_or_its_retake(store, add):
    missed = add(0, signed=2, sampled=True, patient="a", days_ago=400)
    add(2, signed=2, patient="a")
    add(None, outcome=Outcome.INCONCLUSIVE, patient="b")
    add(2, signed=2, patient="b")
    found = report(store)["conditions"]["dr"]
    assert found["table"]["with"] == {"referred": 1, "cleared": 1, "no_result": 0}
    assert found["missed"] == [missed.id]
    assert report(store, since=date.today() - timedelta(9))["conditions"]["dr"]["missed"] == []


def test_the_page_pictures_a_missed_urgent_case_and_names_nobody(command, store, add, tmp_path):
    add(0, signed=4, patient=Patient(id="H123", name="Ada Eze", birth_date=date(1950, 1, 1)))
    add(2, signed=2)
    options = ("--data-dir", store.folder, "--json", "--report", tmp_path / "page.html")
    found = json.loads(command("funduscope", "validate", *options).out)
    assert list(found["conditions"]) == list(Condition)
    assert "60 or over" in found["conditions"]["dr"]["groups"]["age"]
    page = (tmp_path / "page.html").read_text("utf-8")
    assert page.count("<img") == 2
    assert ("Ada Eze" in page, " H123" in page) == (False, False)
    assert Clinic.as_owner(store).audit_log()[-1].subject.endswith("as validation")


def test_it_takes_a_signature_and_the_right_to_export(store, add):
    add(2)
    with pytest.raises(RecordsError, match="sign some"):
        Clinic.as_owner(store).validation.of_signed_visits()
    for login, role in (("root", Role.ADMIN), ("nurse", Role.OPERATOR)):
        Clinic.as_owner(store).add_account(login, login, role, "a long password")
    with pytest.raises(AccessError, match="only a clinician or an admin"):
        Clinic(store).log_in("nurse", "a long password").validation.of_signed_visits()
