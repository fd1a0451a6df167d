"""Show one visit's result: its photographs, and beside them its answers or the form to sign."""

from collections.abc import Callable, Mapping
from functools import partial, reduce

import streamlit as st
from markupsafe import Markup

from funduscope.clinic.accounts.roles import Right
from funduscope.clinical import Eye
from funduscope.errors import RecordsError
from funduscope.locale import _, long_date
from funduscope.records.visit import Files, Visit
from funduscope.reports import wording
from funduscope_ui.kiosk import browser, parts
from funduscope_ui.kiosk.other_visits import show_events, show_other_visits
from funduscope_ui.kiosk.parts import tag
from funduscope_ui.kiosk.probabilities import show_numbers
from funduscope_ui.kiosk.server import shared_screener
from funduscope_ui.kiosk.sign_off import show_keys, show_sign_off
from funduscope_ui.kiosk.tab import Tab
from funduscope_ui.kiosk.viewer import show_viewer


def show_patient(visit: Visit) -> None:
    days = [wording.when(visit.photographed, visit.time)]
    if visit.photographed != visit.time.date():
        days.append(_("screened {day}").format(day=visit.time.date()))
    when = tag("span", ", ".join(days), kind="quiet")
    parts.show(tag("b", visit.patient.id), visit.patient.details, when, kind="patient")


def show_downloads(tab: Tab, visit: Visit) -> None:
    report = visit.file_name("pdf")
    for label, export, name, mime in (
        ("FHIR", tab.clinic.fhir, visit.file_name("json"), "application/fhir+json"),
        (_("PDF to print"), tab.clinic.pdf, report, "application/pdf"),
        (_("Patient's letter"), tab.clinic.letter, f"letter-{report}", "application/pdf"),
    ):
        browser.download_button(label, partial(export, visit.id), name, mime)


def offer_next_patient(tab: Tab) -> None:
    if st.button(_("Next patient"), type="primary", width=170):
        tab.begin(None)
        st.rerun()


def show_result(
    tab: Tab, visit: Visit, files: Files, last_time: Mapping[Eye, Visit] | None = None
) -> None:
    """For the nurse. The visit need not be stored."""
    with st.container(key="result"):
        with st.container(key="panel"):
            _show_outcome(visit)
            parts.show(
                *(_answers(visit, eye, tab.clinic.may(Right.SIGN)) for eye in Eye), kind="answers"
            )
            show_numbers(tab, visit, files)
        with st.container(key="pictures"):
            show_viewer(tab, visit, files, last_time or {})
    _show_disclaimer(visit)


def grading_asked(tab: Tab, visit: Visit) -> bool:
    """A switch, for those who may sign. It starts on if they have a review half written."""
    if not tab.clinic.may(Right.SIGN):
        return False
    key = f"grading-{tab.key('opened')}"
    begun = tab.seen(f"begun-{key}", bool(tab.clinic.kept_review(visit.id)))
    return st.toggle(_("Sign again") if visit.review else _("Sign this visit"), begun, key)


def show_stored(tab: Tab, visit: Visit) -> None:
    show_result(tab, visit, tab.clinic.files(visit.id), _last_time(tab, visit))
    show_events(tab, visit)
    show_other_visits(tab, visit)


def show_grading(tab: Tab, visit: Visit, leave: Callable[[bool], None] | None = None) -> None:
    """For the clinician. In a queue, `leave` goes on to the next visit, or else to the list."""
    files, last_time = tab.clinic.files(visit.id), _last_time(tab, visit)
    with st.container(key="grading"):
        with st.container(key="pictures"):
            if leave:
                _show_queue_bar(tab, visit, files, leave)
            show_viewer(tab, visit, files, last_time)
            show_keys(queued=leave is not None)
        with st.container(key="panel"):
            _show_outcome(visit)
            show_sign_off(tab, visit, leave)
            if not leave:
                show_numbers(tab, visit, files)
    _show_disclaimer(visit)
    show_events(tab, visit)
    show_other_visits(tab, visit)


def _last_time(tab: Tab, visit: Visit) -> dict[Eye, Visit]:
    """A damaged earlier visit must not hide this one. The list of visits says what is wrong."""
    try:
        return tab.clinic.viewing.last_time(visit.id)
    except RecordsError:
        return {}


def _show_queue_bar(tab: Tab, visit: Visit, files: Files, leave: Callable[[bool], None]) -> None:
    with parts.row(key="queue-bar"):
        show_patient(visit)
        show_numbers(tab, visit, files)
        skipping = st.button(_("Skip"), f"skip-{tab.key('opened')}")
        if st.button(_("Back to the list")) or skipping:
            leave(skipping)
            st.rerun()


def _show_outcome(visit: Visit) -> None:
    standing, screening, review = visit.standing, visit.screening, visit.review
    sign = tag("div", parts.SIGNS[standing.outcome], kind="sign")
    reasons = list(dict.fromkeys(reason.text for reason in standing.reasons or ()))
    next_step = reduce(lambda advice, reason: advice.replace(reason, ""), reasons, standing.worded)
    lines = [
        tag("div", sign, tag("h2", standing.outcome.label), kind="headline"),
        tag("div", next_step, kind="advice"),
    ]
    if visit.deadline and not visit.seen:
        text = _("To be seen by {day}.").format(day=long_date(visit.deadline))
        lines.append(tag("div", text, kind="deadline"))
    lines.append(tag("div", " ".join(reasons)))
    if review:
        said = [_("The model's outcome: {outcome}.").format(outcome=screening.outcome.label)]
        said += [_("Note: {note}").format(note=review.note)] if review.note else []
        lines.append(tag("div", " ".join(said)))
    lines.append(tag("div", f"{visit.scope} {wording.status_text(visit)}", kind="quiet scope"))
    context = screening.vision.lines()
    if screening.gpu_failed:
        context.append(_("The GPU failed, so this was screened on the CPU. Status says why."))
    parts.show(
        tag("div", *lines, kind="outcome", style=parts.colours(standing.outcome)),
        tag("div", *(tag("div", line) for line in context), kind="context"),
        kind="summary",
    )


def _answers(visit: Visit, eye: Eye, with_hints: bool) -> Markup:
    record, answer = visit.screening.eyes[eye], visit.answer(eye)
    lines = [tag("b", eye.label)]
    if not record.photos:
        return tag("div", *lines, tag("div", wording.without_photo(record)))
    for condition in visit.screening.conditions:
        value, definition = answer.values.get(condition), condition.definition
        text = wording.answer_text(answer, condition)
        if value is None:  # "Not judged" alone would not say what
            lines.append(tag("div", f"{_(definition.heading)}: {text}", kind="quiet"))
        else:
            lines.append(tag("div", text, kind="refers" * definition.refers(value)))
        if change := wording.change_text(visit, eye, condition):
            lines.append(tag("div", change, kind="quiet"))
        if with_hints and (hint := wording.hint_text(visit, eye, condition)):
            lines.append(tag("div", hint, kind="quiet"))
    lines += [tag("div", line, kind="doubt") for line in wording.open_warnings(visit, eye)]
    return tag("div", *lines)


def _show_disclaimer(visit: Visit) -> None:
    if visit.screened_for != shared_screener().conditions:  # or the page's foot says it
        parts.show(visit.disclaimer, kind="quiet")
