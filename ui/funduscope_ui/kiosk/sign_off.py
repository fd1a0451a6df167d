"""The form with which a clinician confirms or overrides a visit."""

import streamlit as st

from funduscope.clinical import Eye
from funduscope.locale import _
from funduscope.records.review import MAX_NAME_LENGTH, MAX_NOTE_LENGTH
from funduscope.records.visit import Visit
from funduscope.result.answer import Answer
from funduscope_ui.kiosk import parts
from funduscope_ui.kiosk.tab import Tab


def show_sign_off(tab: Tab, visit: Visit) -> Visit | None:
    """Returns the visit once it has been signed."""
    with st.form(f"sign-{visit.id}-{len(visit.reviews)}", enter_to_submit=False):
        parts.show(_("Confirm or change each answer"), kind="title")
        answers = {}
        for eye, column in zip(Eye, st.columns(2), strict=True):
            if visit.screening.eyes[eye].photos:
                with column:
                    answers[eye] = _answer_fields(visit, eye)
        review = visit.review
        anyway = st.checkbox(
            _("Refer for another reason, given in the note"), bool(review and review.refer_anyway)
        )
        note = st.text_input(
            _("Note (needed if you change anything)"),
            review.note if review else "",
            MAX_NOTE_LENGTH,
            autocomplete="off",
        )
        with st.container(horizontal=True, vertical_alignment="bottom"):
            account = tab.clinic.account
            own = account.name if account else tab.signer
            name = st.text_input(_("Your name"), own, MAX_NAME_LENGTH, disabled=bool(account))
            submitted = st.form_submit_button(_("Sign"), type="primary", width=200)
        if submitted:
            with parts.errors_shown():
                tab.signer = name
                signed = tab.clinic.sign(visit, answers, note, refer_anyway=anyway, name=name)
                outcome = signed.standing.outcome.label
                tab.notices.append(
                    (
                        "done",
                        _("Signed {id}: {outcome}.").format(id=signed.patient.id, outcome=outcome),
                    )
                )
                if tab.clinic.must_be_told(signed.id):
                    tab.notices.append(
                        ("caution", _("The patient must be told. See History, Due for recall."))
                    )
                return signed
    return None


def _answer_fields(visit: Visit, eye: Eye) -> Answer:
    current, chosen = visit.answer(eye).values, {}
    for condition in visit.screening.screened_for:
        options = {**condition.definition.choices(), _("Cannot judge"): None}
        default = next(name for name, value in options.items() if value == current.get(condition))
        label = _("{eye} eye, {condition}").format(eye=eye.word.title(), condition=condition.label)
        name = st.segmented_control(label, list(options), default=default, required=True, wrap=True)
        chosen[condition] = options[name]
    return Answer.of(chosen)
