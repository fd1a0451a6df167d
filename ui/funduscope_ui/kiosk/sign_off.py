"""The form with which a clinician confirms or overrides a visit. Each change is kept at once."""

import streamlit as st

from funduscope.clinical import Eye
from funduscope.locale import _
from funduscope.records.drafts import ReviewDraft
from funduscope.records.review import MAX_NAME_LENGTH, MAX_NOTE_LENGTH
from funduscope.records.visit import Visit
from funduscope.result.answer import Answer
from funduscope_ui.kiosk import access, parts
from funduscope_ui.kiosk.tab import Tab


@st.fragment
def show_sign_off(tab: Tab, visit: Visit, then_close: bool = False) -> None:
    access.require_open(tab)
    if tab.opened is visit:
        with st.container(border=True, key="sign-off"), parts.errors_shown():
            _show_form(tab, visit, then_close)


def _show_form(tab: Tab, visit: Visit, then_close: bool) -> None:
    key, kept = tab.key("opened"), tab.clinic.kept_review(visit.id)
    # The answers carry over from the last signature, but its note is its signer's own.
    untouched = ReviewDraft(
        reviews=len(visit.reviews),
        answers={eye: visit.answer(eye) for eye in Eye if visit.screening.eyes[eye].photos},
        refer_anyway=bool(visit.review and visit.review.refer_anyway),
    )
    start = kept or untouched
    title = _("Confirm or change each answer for {id}").format(id=visit.patient.id)
    parts.show(title, " ", parts.tag("span", visit.patient.details, kind="quiet"), kind="title")
    with st.container(key="overtaken"):
        if start.reviews != untouched.reviews:
            text = _("Someone has signed this visit since you began. Below are your own answers.")
            parts.notice(text, "caution")
    answers = {}
    for eye, column in zip(Eye, st.columns(2), strict=True):
        if eye in start.answers:
            with column:
                answers[eye] = _answer_fields(visit, eye, start.answers[eye], key)
    label = _("Refer for another reason, given in the note")
    anyway = st.checkbox(label, start.refer_anyway, f"anyway-{key}")
    label = _("Note (needed if you change anything)")
    note = st.text_input(
        label, start.note, MAX_NOTE_LENGTH, f"note-{key}", autocomplete="off", live=True
    )
    written = ReviewDraft(reviews=start.reviews, answers=answers, note=note, refer_anyway=anyway)
    if written != start:
        kept = None if written == untouched else written
        tab.clinic.keep_review(visit.id, kept)

    with st.container(horizontal=True, vertical_alignment="bottom"):
        account = tab.clinic.account
        own = account.name if account else tab.signer
        name = st.text_input(
            _("Your name"), own, MAX_NAME_LENGTH, f"by-{key}", disabled=bool(account)
        )
        with st.popover(_("Start again"), disabled=kept is None, key=f"again-{key}"):
            if st.button(_("Discard my changes"), f"discard-{key}"):
                tab.clinic.keep_review(visit.id, None)
                tab.open(visit.id)
                st.rerun()
        signing = st.button(_("Sign"), f"sign-{key}", type="primary", width=200)
    if signing:
        tab.signer = name
        _announce(tab, tab.clinic.sign(visit, answers, note, refer_anyway=anyway, name=name))
        tab.open(visit.id)
        tab.opened = None if then_close else tab.opened
        st.rerun()


def _announce(tab: Tab, signed: Visit) -> None:
    text = _("Signed {id}: {outcome}.")
    outcome = signed.standing.outcome.label
    tab.notices.append(("done", text.format(id=signed.patient.id, outcome=outcome)))
    if tab.clinic.must_be_told(signed.id):
        tab.notices.append(("caution", _("The patient must be told. See History, Due for recall.")))


def _answer_fields(visit: Visit, eye: Eye, start: Answer, key: str) -> Answer:
    chosen = {}
    for condition in visit.screening.screened_for:
        options = {**condition.definition.choices(), _("Cannot judge"): None}
        default = next(
            name for name, value in options.items() if value == start.values.get(condition)
        )
        name = st.segmented_control(
            _("{eye} eye, {condition}").format(eye=eye.word.title(), condition=condition.label),
            list(options),
            default=default,
            key=f"answer-{eye}-{condition}-{key}",
            required=True,
            wrap=True,
        )
        chosen[condition] = options[name]
    return Answer.of(chosen)
