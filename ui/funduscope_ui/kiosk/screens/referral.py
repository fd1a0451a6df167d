"""A visit's referral: how far it has come, and the form that takes it further."""

from datetime import date

import streamlit as st
from markupsafe import Markup

from funduscope.clinic.accounts.roles import Right
from funduscope.clinic.follow_up.referrals import MAX_NOTE_LENGTH, markable
from funduscope.clinic.models import next_stages
from funduscope.clinical import Eye
from funduscope.locale import _, long_date
from funduscope.records.referral import OPEN, Stage, Step
from funduscope.records.visit import Visit
from funduscope.reports.wording import brief
from funduscope.result.answer import Answer
from funduscope_ui.kiosk import parts
from funduscope_ui.kiosk.parts import tag
from funduscope_ui.kiosk.screens.known_findings import mark_fields, show_marks
from funduscope_ui.kiosk.tab import Tab


def show_referral(tab: Tab, visit: Visit) -> None:
    if visit.stage is None:
        return
    # A change of any kind draws new fields, so that a tap cannot act on what was not seen.
    key = f"{visit.id}-{len(visit.reviews)}-{len(visit.steps)}-{tab.key('opened')}"
    with st.container(border=True, key="referral"):
        parts.show(*_heading(visit))
        parts.show(*map(_line, visit.steps), kind="earlier")
        show_marks(tab, visit.patient.id)
        options: dict[str, Stage] = {
            each.label: each for each in next_stages(visit) if each is not Stage.REFERRED
        }
        if visit.standing.refers and visit.stage is not Stage.REFERRED:
            options[_("Open it again")] = Stage.REFERRED
        if markable(visit) and tab.clinic.may(Right.SIGN):
            options[Stage.UNDER_CARE.label] = Stage.UNDER_CARE
        label = st.segmented_control(
            _("What has happened?"), list(options), key=f"stage-{key}", wrap=True
        )
        with st.container(key="step"), parts.errors_shown():
            if label and _entered(tab, visit, options[label], key):
                tab.notices.append(("done", _("The follow-up is saved.")))
                tab.rounds["opened"] += 1
                if tab.opened:
                    tab.open(visit.id)
                st.rerun()


def _heading(visit: Visit) -> list[str]:
    assert visit.stage
    heading = [tag("span", _("Referral: {stage}").format(stage=visit.stage.label), kind="title")]
    if visit.stage is Stage.BOOKED and not visit.standing.refers:
        text = _("This visit no longer refers. Cancel the appointment, or keep it.")
        heading.append(tag("b", text, kind="doubt"))
    elif visit.deadline and visit.stage in OPEN:
        day = long_date(visit.deadline)
        if visit.deadline < date.today():
            heading.append(tag("b", _("Overdue since {day}.").format(day=day), kind="bad"))
        elif visit.stage is Stage.BOOKED and visit.steps[-1].day > visit.deadline:
            text = _("The appointment is too late: the patient should be seen by {day}.")
            heading.append(tag("b", text.format(day=day), kind="doubt"))
        else:
            heading.append(tag("span", _("To be seen by {day}.").format(day=day)))
    return [Markup(" &ensp; ").join(heading)]


def _line(step: Step) -> Markup:
    if step.stage is Stage.NOT_RECORDED:
        return tag("div", _("It was made before follow-up was recorded."), kind="quiet")
    found = (f"{eye.label}: {brief(step.found[eye])}." for eye in Eye if eye in step.found)
    who = _("Entered by {name} on {day}.").format(name=step.by, day=long_date(step.time.date()))
    return tag(
        "div",
        tag("b", f"{step.stage.label}, {long_date(step.day)}. "),
        " ".join([*found, step.note, ""]),
        tag("span", who if step.by else "", kind="quiet"),
    )


def _entered(tab: Tab, visit: Visit, stage: Stage, key: str) -> bool:
    if stage is Stage.UNDER_CARE:
        return mark_fields(tab, visit, key)
    booked = visit.steps[-1].day if visit.stage in (Stage.BOOKED, Stage.KEPT) else date.today()
    likely = {Stage.BOOKED: None, Stage.SEEN: booked, Stage.MISSED: booked}.get(stage, date.today())
    likely = booked if stage is Stage.KEPT else likely and min(likely, date.today())
    with st.form(f"step-{stage}-{key}", border=False, enter_to_submit=False):
        found = _findings(visit, key) if stage is Stage.SEEN else {}
        when, about = st.columns([1, 3])
        day = when.date_input(
            _("Day of the appointment")
            if stage in (Stage.BOOKED, Stage.SEEN, Stage.MISSED)
            else _("Day"),
            likely,
            format="YYYY-MM-DD",
            disabled=stage is Stage.KEPT,
        )
        note = about.text_input(_("Note"), max_chars=MAX_NOTE_LENGTH, autocomplete="off")
        if not st.form_submit_button(_("Save the follow-up"), type="primary"):
            return False
    if day is None:
        parts.notice(_("Give the day of the appointment."))
        return False
    tab.clinic.referrals.follow_up(visit, stage, day, note, found)
    return True


def _findings(visit: Visit, key: str) -> dict[Eye, Answer]:
    """Nothing is filled in beforehand, or the model's answers would come back as the clinic's."""
    parts.show(_("What did the eye clinic find? Leave out what its letter does not say."))
    found, conditions = {}, visit.screening.conditions
    for eye in Eye:
        values = {}
        for condition, column in zip(conditions, st.columns(len(conditions)), strict=True):
            choices = {_("Not reported"): None, **condition.definition.choices()}
            chosen = column.selectbox(
                f"{eye.label}: {condition.label}",
                list(choices),
                key=f"found-{eye}-{condition}-{key}",
                filter_mode=None,
            )
            values[condition] = choices[chosen]
        found[eye] = Answer.of(values)
    return found
