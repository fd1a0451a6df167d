import re
from dataclasses import replace
from datetime import date, timedelta

import pytest

from funduscope import Answer, Clinic, Condition, Eye, Grade, Unphotographed
from funduscope.errors import FunduscopeError
from funduscope.intervals import STANDARD
from funduscope.locale import long_date, translated
from funduscope.locale.languages import translations
from funduscope.records.patient import Patient
from funduscope.records.referral import Stage, Step
from funduscope.records.visit import EyeRecord, Review
from funduscope.reports.letter import patient_letter
from funduscope.result.known import Known
from funduscope.result.reasons import Circumstance, Reason
from funduscope.screening.referral import conclude
from funduscope.screening.rules import Case
from funduscope.vision import UNMEASURED, Symptoms, entered_vision
from tests.support.pages import words_of

DAY = date(2025, 3, 1)
CLEAR = Answer.of(dict.fromkeys(Condition, False) | {Condition.DR: Grade.NONE})
MODERATE, GLAUCOMA = replace(CLEAR, grade=Grade.MODERATE), replace(CLEAR, suspect=True)
NOTHING, NO_NEED = "no signs of what we looked for", "do not need to see"
VISION = entered_vision({Eye.LEFT: "6/24", Eye.RIGHT: "unable"}, Symptoms.NEW, {Eye.LEFT: "30"})


def signed(screened, left=CLEAR, right=CLEAR, **rules):
    """A visit whose outcome the real rules have drawn from these answers."""
    visit, answers = screened[0], {Eye.LEFT: left, Eye.RIGHT: right}
    decision = conclude(Case(answers, tuple(Condition), STANDARD, **rules))
    given = {eye: answer for eye, answer in answers.items() if isinstance(answer, Answer)}
    eyes = {eye: EyeRecord(unphotographed=why) for eye, why in answers.items() if eye not in given}
    review = Review(
        signed_by="Иванова",
        time=visit.time,
        answers=given,
        refer_anyway=False,
        note="",
        **vars(decision),
    )
    changes = {"eyes": visit.screening.eyes | eyes, "vision": rules.get("vision", UNMEASURED)}
    screening = visit.screening.model_copy(update={**changes, "photographed": DAY})
    return visit.model_copy(update={"screening": screening, "reviews": (review,)})


def read(visit, today=DAY):
    return words_of(patient_letter(visit, today=today))


def known(condition, value, **more):
    return [Known(Reason(condition, Eye.LEFT, value), DAY, **more)]


CASES = {
    "cleared": ({}, [NO_NEED, "between 1 March 2026 and 1 March 2027", NOTHING], ["Go "]),
    "mild": (
        {"left": replace(CLEAR, grade=Grade.MILD)},
        [NO_NEED, "Left eye Signs of early damage", "and 1 March 2026"],
        [],
    ),
    "referred": (
        {"left": MODERATE},
        ["You need to see", "Go by 1 September 2025", "Left eye Signs of damage"],
        [NO_NEED],
    ),
    "urgent": (
        {"right": Answer.of(dict.fromkeys(Condition, True) | {Condition.DR: Grade.SEVERE})},
        ["urgently", "no later than 1 April 2025", "Right eye Signs of serious", "swelling"],
        [NO_NEED],
    ),
    "sudden loss": (
        {"left": None, "right": None, "vision": entered_vision({}, Symptoms.SUDDEN_LOSS, {})},
        ["See an eye doctor today", "You told us of a sudden loss"],
        ["Go by", NOTHING, "What we looked for"],
    ),
    "vision": (
        {"vision": VISION},
        ["Go by 1 June 2025", "is reduced", "could not measure", "is high", "new problems"],
        [NO_NEED],
    ),
    "under care": (
        {"left": MODERATE, "known": known(Condition.DR, 2)},
        ["Keep going to your eye clinic", "Left eye Signs of damage", "next screening"],
        [NO_NEED],
    ),
    "discharged": (
        {"left": GLAUCOMA, "known": known(Condition.GLAUCOMA, 1, discharged=True)},
        [NO_NEED, "Possible signs of glaucoma", "already checked you"],
        [],
    ),
    "half judged": (
        {"left": Answer(Grade.NONE)},
        ["check your eyes again", "Left eye We could not check this eye fully"],
        [NO_NEED],
    ),
    "one eye twice": ({"one_side": True}, ["check your eyes again"], [NOTHING]),
    "file left out": ({"unseen": [Reason(Circumstance.LEFT_OUT)]}, ["again"], [NOTHING]),
    "exchanged": ({"left": MODERATE, "side_in_doubt": [Eye.LEFT]}, ["mixed up"], []),
    "clinician": ({"refer_anyway": True}, ["Our clinician wants", "Go by"], [NO_NEED]),
    "absent": ({"left": Unphotographed.ABSENT}, [NO_NEED, "Left eye Not checked"], []),
    "impossible": ({"left": Unphotographed.IMPOSSIBLE}, ["Go by", "could not photograph"], []),
}


@pytest.mark.parametrize(("given", "said", "unsaid"), CASES.values(), ids=CASES)
def test_what_it_says(screened, given, said, unsaid):
    words = read(signed(screened, **given))
    assert [text for text in (*said, "Come back at once", "Иванова") if text not in words] == []
    assert [text for text in (*unsaid, "%", "{") if text in words] == []


def test_it_follows_time_and_the_referral(screened):
    visit, later = signed(screened, MODERATE), date(2025, 9, 1)
    assert "needed to be seen by 1 September 2025" in read(visit, later + timedelta(1))
    assert "due now" in read(signed(screened), DAY + timedelta(800))
    for stage, said in ((Stage.BOOKED, "is on 1 September 2025"), (Stage.SEEN, "Follow your")):
        step = Step(stage=stage, by="", time=visit.time, day=later)
        assert said in read(visit.model_copy(update={"steps": (step,)}))


def test_it_names_what_was_not_checked_or_signed(screened):
    visit = signed(screened, Answer(Grade.NONE), Answer(Grade.NONE))
    looked_for, unchecked = read(visit).split("What we looked for")[1].split("did not check")
    assert "diabetes" in looked_for
    assert all(word in unchecked for word in ("Glaucoma", "Swelling", "How well", "Cataract"))
    assert "No clinician has checked" in read(screened[0])


def test_a_record_without_coded_reasons_keeps_its_findings(screened):
    visit = signed(screened, MODERATE)
    old = visit.model_copy(update={"reviews": (visit.review.model_copy(update={"reasons": None}),)})
    assert read(old) == read(visit)


@pytest.mark.parametrize("language", ["ar", "hi", "zh"])
def test_no_english_is_left(screened, language):
    for case in ("urgent", "vision", "under care", "sudden loss"):
        with translated(translations(language)):
            words = read(signed(screened, **CASES[case][0]))
        assert re.findall("[A-Za-z]+", re.sub("[0-9a-f]{32}", "", words)) == ["Funduscope"]


def test_its_language_is_the_callers_then_the_patients_then_the_clinics(store, add_visit):
    clinic = Clinic(store)
    clinic.change_settings(language="es")
    spoken = {code: add_visit(Patient(id=f"p{code}", language=code)) for code in ("fr", "", "xx")}
    for own, asked, title in (
        ("fr", "pt-br", "Resultado da triagem"),
        ("fr", "en", "Your eye screening"),
        ("fr", None, "Résultat du dépistage"),
        ("", None, "Resultado de su revisión"),
        ("xx", None, "Resultado de su revisión"),
    ):
        assert title in words_of(clinic.letter(spoken[own].id, asked))
    assert clinic.audit_log()[-1].subject == f"visit:{spoken['xx'].id} as letter"
    with pytest.raises(FunduscopeError, match="xx: no such language; choose from en, ar"):
        clinic.letter(spoken[""].id, "xx")


@pytest.mark.parametrize(
    ("language", "written"),
    [("es", "1 de marzo de 2025"), ("zh", "2025年3月1日"), ("ar", "1 مارس 2025")],
)
def test_dates_are_in_the_readers_language(language, written):
    with translated(translations(language)):
        assert long_date(DAY) == written
