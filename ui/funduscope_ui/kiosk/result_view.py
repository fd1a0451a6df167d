"""Show one screening result."""

import streamlit as st

from funduscope.clinical import Eye
from funduscope.findings import EyeResult
from funduscope.overlay import overlay
from funduscope.referral import Outcome
from funduscope.result import ScreeningResult

_BANNERS = {
    Outcome.REFER_URGENT: st.error,
    Outcome.REFER: st.warning,
    Outcome.INCONCLUSIVE: st.info,
    Outcome.NO_REFERRAL: st.success,
}


def show_result(result: ScreeningResult) -> None:
    _BANNERS[result.outcome](f"### {result.outcome.label}\n**{result.advice}** {result.scope}")
    for eye, column in zip(Eye, st.columns(2), strict=True):
        with column.container(border=True):
            _show_eye(eye, result.eyes[eye])
    # File and bundle names are users' text, so they go through st.text and never Markdown.
    took = result.timings_ms["total"]
    st.text(f"Bundle: {result.bundle_name}. Backend: {result.backend}. Took {took:.0f} ms.")


def _show_eye(eye: Eye, result: EyeResult | None) -> None:
    if result is None:
        st.markdown(f"**{eye.label}: no photograph**")
        return
    photo, dr = result.dr_photo, result.dr
    if photo and dr and photo.crop is not None and dr.evidence is not None:
        st.markdown(f"**{eye.label}: grade {int(dr.grade)}, {dr.grade.label.lower()}**")
        st.markdown(f"Chance of referable retinopathy: {dr.referable_probability:.0%}")
        plain, marked = st.columns(2)
        plain.image(photo.crop, "Photograph", width="stretch")
        evidence = overlay(photo.crop, dr.evidence, dr.referable_probability)
        marked.image(evidence, "Blue: evidence for referral", width="stretch")
    else:
        st.markdown(f"**{eye.label}: not graded**")
    for each in result.photos:
        st.text(each.name + (f": {each.cause}" if each.cause else ""))
        if each.problems and each.crop is not None:
            st.image(each.crop, width=140)
        for advice in each.advice:
            st.warning(advice)
