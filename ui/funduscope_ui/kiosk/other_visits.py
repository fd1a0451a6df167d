"""What surrounds a visit: its signatures, who told the patient, and the patient's other visits."""

from funduscope.clinical import Eye
from funduscope.locale import _
from funduscope.records.visit import Review, Visit
from funduscope.reports import wording
from funduscope_ui.kiosk import parts
from funduscope_ui.kiosk.parts import tag
from funduscope_ui.kiosk.tab import Tab

_OTHER_VISITS = 5


def show_events(tab: Tab, visit: Visit) -> None:
    """Every signature, and each time that the patient was told."""
    events = [
        (
            (number, 0),
            each.time,
            _("Signed by {name}: {outcome}.").format(
                name=each.signed_by, outcome=each.outcome.label
            ),
            each.note,
        )
        for number, each in enumerate(visit.reviews, start=1)
    ]
    events += [
        ((each.reviews, 1), each.time, _("Patient told by {name}.").format(name=each.by), "")
        for each in tab.clinic.tellings(visit.id)
    ]
    lines = (
        tag("div", tag("span", f"{time:%Y-%m-%d %H:%M} ", kind="quiet"), f"{what} {note}")
        for order, time, what, note in sorted(events)
    )
    parts.show(*lines, kind="events")


def show_opinions(tab: Tab, visit: Visit) -> None:
    """While its grading is not final."""
    awaits, counting = tab.clinic.grading.state(visit)
    if awaits:
        parts.notice(awaits.label, "caution")
    for each in counting if awaits else ():
        _show_opinion(each)
    if held := tab.clinic.programme.held_grades().get(visit.id):
        text = _("The centre graded this visit before it changed, so this grade is not applied:")
        parts.notice(text, "caution")
        _show_opinion(held)


def _show_opinion(review: Review) -> None:
    eyes = " ".join(f"{eye.label}: {wording.brief(each)}." for eye, each in review.answers.items())
    parts.show(tag("b", review.signed_by), f": {review.outcome.label}. {eyes} {review.note}")


def show_other_visits(tab: Tab, visit: Visit) -> None:
    own = tab.clinic.same_patient(visit.id)
    position = [each.id for each in own].index(visit.id)
    _show_list(_("Later visits"), own[position + 1 :][::-1])
    _show_list(_("Earlier visits"), own[:position][::-1])


def _show_list(title: str, visits: list[Visit]) -> None:
    items = []
    for other in visits[:_OTHER_VISITS]:
        eyes = " ".join(f"{eye.label}: {wording.brief(other.answer(eye))}." for eye in Eye)
        chip = parts.chip(other.standing.outcome)
        items.append(
            tag("div", f"{other.photographed} ", chip, tag("span", f" {eyes}", kind="quiet"))
        )
    if (more := len(visits) - _OTHER_VISITS) > 0:
        items.append(tag("div", _("{more} more in History").format(more=more), kind="quiet"))
    if items:
        parts.show(tag("div", title, kind="title"), tag("div", *items, kind="earlier"))
