"""The kiosk's page. Streamlit runs this script again after every click."""

import streamlit as st

from funduscope.clinical import DISCLAIMER, Eye
from funduscope.errors import FunduscopeError
from funduscope.photo.source import PhotoFile, printable
from funduscope.sample import sample_photo
from funduscope_ui.kiosk.result_view import show_result
from funduscope_ui.kiosk.server import shared_screener

_STYLE = """<style>
[data-testid="stMainBlockContainer"] { padding: 1.2rem 2rem 2rem; max-width: 76rem }
[data-testid="stHeader"] { display: none }
.stButton button { min-height: 3rem }
</style>"""


def _forget_result() -> None:
    st.session_state.result = None
    st.session_state.is_sample = False


def _next_patient() -> None:
    _forget_result()
    st.session_state.visit += 1  # an upload outlives reruns, so the uploaders get new keys


def _try_sample() -> None:
    _next_patient()
    st.session_state.is_sample = True


def _uploads(eye: Eye) -> list[PhotoFile]:
    files = st.file_uploader(
        f"**{eye.label}**",
        accept_multiple_files=True,
        key=f"{eye}-{st.session_state.visit}",
        on_change=_forget_result,  # a result must never stand beside other photographs
    )
    return [PhotoFile(printable(file.name), file.getvalue()) for file in files]


def main() -> None:
    st.set_page_config("Funduscope", layout="wide")
    st.html(_STYLE)
    if "visit" not in st.session_state:
        st.session_state.visit = 0
        _forget_result()
    st.subheader("Funduscope", anchor=False)

    photos = {}
    for eye, column in zip(Eye, st.columns(2), strict=True):
        with column:
            photos[eye] = _uploads(eye)
    has_photos = any(photos.values())
    with st.container(horizontal=True):
        wanted = st.button("Screen", type="primary", disabled=not has_photos, width=200)
        st.button("Next patient", on_click=_next_patient, width=200)
        st.button("Try the sample", on_click=_try_sample, disabled=has_photos, width=200)

    if st.session_state.is_sample:
        st.caption(
            "Sample, not a patient: one healthy left eye, and its mirror image as the right."
        )
        photos = {eye: [sample_photo(eye)] for eye in Eye}
        wanted = st.session_state.result is None
    if wanted:
        try:
            st.session_state.result = shared_screener().screen(photos[Eye.LEFT], photos[Eye.RIGHT])
        except FunduscopeError as error:
            _forget_result()
            st.error("Screening failed, so there is no result. Do not clear this patient.")
            st.text(str(error))
    if st.session_state.result is not None:
        show_result(st.session_state.result)
    st.caption(DISCLAIMER)


main()
