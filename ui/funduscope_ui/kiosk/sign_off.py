"""The form with which a clinician confirms or overrides a visit. Each change is kept at once.

viewer/keys.js finds these controls by their keys.
"""

from collections.abc import Callable

import streamlit as st

from funduscope.clinic.models import MAX_NOTE_LENGTH, ReviewDraft
from funduscope.clinical import Eye
from funduscope.conditions import Condition
from funduscope.conditions.base import Value
from funduscope.locale import _
from funduscope.records.visit import Visit
from funduscope.reports import wording
from funduscope.result.answer import Answer
from funduscope_ui.kiosk import access, parts
from funduscope_ui.kiosk.other_visits import show_opinions
from funduscope_ui.kiosk.parts import tag
from funduscope_ui.kiosk.tab import Tab


def show_keys(queued: bool) -> None:
    keys = {
        "← →": _("Eye"),
        "↑ ↓": _("Condition"),
        "0–4": _("Answer"),  # noqa: RUF001
        "X": _("Cannot judge"),
        "A": _("Other reason"),
        "U": _("Urgent"),
        "N": _("Note"),
        "Ctrl+Enter": _("Sign and next") if queued else _("Sign"),
        **({"S": _("Skip")} if queued else {}),
    }
    parts.show(*(tag("span", tag("kbd", key), what) for key, what in keys.items()), kind="keys")


@st.fragment
def show_sign_off(tab: Tab, visit: Visit, leave: Callable[[bool], None] | None = None) -> None:
    """In a queue, `leave` is told after the signature whether to go on to the next visit."""
    access.require_open(tab)
    tab.unread = False
    if tab.opened is visit:
        with st.container(key="sign-off"), parts.errors_shown():
            _show_form(tab, visit, leave)


def _show_form(tab: Tab, visit: Visit, leave: Callable[[bool], None] | None) -> None:
    key, kept = tab.key("opened"), tab.clinic.kept_review(visit.id)
    untouched = ReviewDraft.untouched(visit)
    start = kept.continued(untouched) if kept else untouched
    title = _("Confirm or change each answer for {id}").format(id=visit.patient.id)
    parts.show(tag("b", title))
    with st.container(key="overtaken"):
        show_opinions(tab, visit)
        if start.reviews != untouched.reviews:
            text = _("Someone has signed this visit since you began. Below are your own answers.")
            parts.notice(text, "caution")
        if kept and kept.answers != start.answers:
            text = _("A photograph has come since you began, so that eye's answers start again.")
            parts.notice(text, "caution")
    answers = {}
    for eye in (eye for eye in Eye if eye in start.answers):
        with st.container(key=f"answers-{eye}"):
            answers[eye] = answer_fields(visit, eye, start.answers[eye], key) or Answer()
    with parts.row(key="own-referral"):
        label = _("Refer for another reason, given in the note")
        anyway = st.checkbox(label, start.refer_anyway, f"anyway-{key}", width="stretch")
        urgent = st.checkbox(_("Urgent"), start.urgent, f"urgent-{key}")

    with st.container(key="signature"):
        note = _note_field(tab, start.note, key)
        given = {"answers": answers, "note": note, "refer_anyway": anyway, "urgent": urgent}
        written = start.model_copy(update=given)
        if written != start:
            kept = None if written == untouched else written
            tab.clinic.keep_review(visit.id, kept)
        refusal = st.container(key="refusal")
        with parts.row():
            with st.popover(_("Start again"), disabled=kept is None, key=f"again-{key}"):
                if st.button(_("Discard my changes"), f"discard-{key}"):
                    tab.clinic.keep_review(visit.id, None)
                    tab.open(visit.id)
                    st.rerun()
            signing = st.button(
                _("Sign"), f"sign-{key}", type="secondary" if leave else "primary", width="stretch"
            )
            onward = bool(leave) and st.button(_("Sign and next"), f"onward-{key}", type="primary")
    if signing or onward:
        with refusal, parts.errors_shown():
            signed = tab.clinic.sign(visit, answers, note, refer_anyway=anyway, urgent=urgent)
            _announce(tab, signed)
            tab.open(visit.id)
            if leave:
                leave(onward)
            st.rerun()


def _note_field(tab: Tab, note: str, key: str) -> str:
    """It shows its label inside, to leave the height to the answers."""
    label = _("Note (needed if you change anything)")
    return st.text_input(
        label,
        note,
        MAX_NOTE_LENGTH,
        f"note-{key}",
        autocomplete="off",
        live=True,
        on_change=tab.typed,
        placeholder=label,
        label_visibility="collapsed",
    )


def _announce(tab: Tab, signed: Visit) -> None:
    awaits, _counting = tab.clinic.grading.state(signed)
    if awaits:
        tab.notices.append(("caution", f"{signed.patient.id}: {awaits.label}"))
        return
    text = _("Signed {id}: {outcome}.")
    outcome = signed.standing.outcome.label
    tab.notices.append(("done", text.format(id=signed.patient.id, outcome=outcome)))
    if tab.clinic.must_be_told(signed.id):
        tab.notices.append(("caution", _("The patient must be told. See Follow-up.")))


def answer_fields(visit: Visit, eye: Eye, start: Answer | None, key: str) -> Answer | None:
    """With no `start` nothing is chosen, and it gives None until everything is."""
    whole = True
    chosen: dict[Condition, Value | None] = {}
    for condition in visit.screening.conditions:
        options = {**condition.definition.choices(), _("Cannot judge"): None}
        same = (
            name
            for name, value in options.items()
            if start and value == start.values.get(condition)
        )
        default = next(same, None)
        row = parts.row(key=f"question-{eye}-{condition}")
        heading = [] if chosen else [tag("b", eye.label)]
        row.html(tag("div", *heading, _(condition.definition.heading)), width="content")
        name = row.segmented_control(
            _("{eye} eye, {condition}").format(eye=eye.word.title(), condition=condition.label),
            list(options),
            default=default,
            key=f"answer-{eye}-{condition}-{key}",
            required=True,
            wrap=True,
            label_visibility="collapsed",
            width="stretch",
        )
        chosen[condition], whole = options.get(name or ""), whole and name is not None
        if hint := wording.hint_text(visit, eye, condition):
            parts.show(hint, kind="quiet")
    return Answer.of(chosen) if whole else None
