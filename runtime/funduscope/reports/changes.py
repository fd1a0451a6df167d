"""What has changed in an eye since an earlier visit, in words."""

from funduscope.clinical import Eye
from funduscope.conditions import Condition
from funduscope.locale import _, month_and_year
from funduscope.records.visit import Visit


def changes(visit: Visit, earlier: Visit, eye: Eye) -> list[str]:
    """By the answers that stand. What either visit did not judge is never called a change."""
    now, then = visit.answer(eye), earlier.answer(eye)
    name = _("Right eye") if eye is Eye.RIGHT else _("Left eye")
    shared = {"eye": name, "month": month_and_year(earlier.photographed)}
    lines = []
    if now.grade is not None and then.grade is not None:
        same = _("{eye}: grade {after}, as in {month}.")
        moved = _("{eye}: grade {before} to {after} since {month}.")
        text = same if now.grade == then.grade else moved
        lines.append(text.format(before=int(then.grade), after=int(now.grade), **shared))
    elif Condition.DR in visit.screening.conditions:
        lines.append(_("{eye}: the grade cannot be compared with {month}.").format(**shared))
    for condition, suspect in now.values.items():
        if condition is not Condition.DR and then.values.get(condition, suspect) != suspect:
            new = _("{eye}: {condition} is suspected now, but was not in {month}.")
            gone = _("{eye}: {condition} was suspected in {month}, but is not now.")
            lines.append((new if suspect else gone).format(condition=condition.label, **shared))
    return lines
