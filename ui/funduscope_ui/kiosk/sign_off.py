"""The form with which a clinician confirms or overrides a visit."""

from collections.abc import Mapping
from typing import TypeVar

import streamlit as st

from funduscope.clinical import Condition, Eye, Grade
from funduscope.records import history
from funduscope.records import review as reviews
from funduscope.records.visit import Visit
from funduscope.screening.referral import Answer
from funduscope_ui.kiosk import parts
from funduscope_ui.kiosk.server import shared_store
from funduscope_ui.kiosk.tab import Tab

T = TypeVar("T")

_GRADES = {f"{int(grade)} {grade.name.title()}": grade for grade in Grade} | {"Cannot judge": None}
_SUSPECT = {"Not a suspect": False, "Suspect": True, "Cannot judge": None}


def show_sign_off(tab: Tab, visit: Visit) -> Visit | None:
    """Returns the visit once it has been signed."""
    with st.form(f"sign-{visit.id}-{len(visit.reviews)}", enter_to_submit=False):
        parts.show("Confirm or change each answer", kind="title")
        answers = {}
        for eye, column in zip(Eye, st.columns(2), strict=True):
            if visit.screening.eyes[eye].photos:
                with column:
                    answers[eye] = _answer_fields(visit, eye)
        review = visit.review
        anyway = st.checkbox(
            "Refer for another reason, given in the note", bool(review and review.refer_anyway)
        )
        note = st.text_input(
            "Note (needed if you change anything)",
            review.note if review else "",
            reviews.MAX_NOTE_LENGTH,
            autocomplete="off",
        )
        with st.container(horizontal=True, vertical_alignment="bottom"):
            own = tab.account.name if tab.account else tab.signer
            name = st.text_input(
                "Your name", own, reviews.MAX_NAME_LENGTH, disabled=bool(tab.account)
            )
            submitted = st.form_submit_button("Sign", type="primary", width=200)
        if submitted:
            with parts.errors_shown():
                tab.signer = own if tab.account else name
                signed = reviews.sign(
                    shared_store(), visit, answers, note, tab.signer, tab.actor, anyway
                )
                outcome = signed.standing.outcome.label
                tab.notices.append(("done", f"Signed {signed.patient.id}: {outcome}."))
                if history.must_be_told(shared_store(), signed.id):
                    tab.notices.append(
                        ("caution", "The patient must be told. See History, Due for recall.")
                    )
                return signed
    return None


def _answer_fields(visit: Visit, eye: Eye) -> Answer:
    current, screened_for = visit.answer(eye), visit.screening.screened_for
    grade, suspect = None, None
    if Condition.DR in screened_for:
        grade = _choice(f"{eye.title()} eye, retinopathy", _GRADES, current.grade)
    if Condition.GLAUCOMA in screened_for:
        suspect = _choice(f"{eye.title()} eye, glaucoma", _SUSPECT, current.suspect)
    return Answer(grade, suspect)


def _choice(label: str, options: Mapping[str, T], current: T) -> T:
    default = next(name for name, value in options.items() if value == current)
    return options[
        st.segmented_control(label, list(options), default=default, required=True, wrap=True)
    ]
