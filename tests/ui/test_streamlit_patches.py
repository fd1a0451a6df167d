import asyncio
import sys

import pytest
from streamlit.runtime import Runtime, RuntimeConfig
from streamlit.runtime.app_session import AppSession
from streamlit.runtime.memory_media_file_storage import MemoryMediaFileStorage
from streamlit.runtime.memory_uploaded_file_manager import MemoryUploadedFileManager
from streamlit.runtime.script_data import ScriptData
from streamlit.runtime.scriptrunner.script_cache import ScriptCache
from streamlit.testing.v1.util import patch_config_options

from funduscope_ui.kiosk import streamlit_patches

PAGE = """
import streamlit as st

st.session_state.runs = st.session_state.get("runs", 0) + 1
st.text(f"run {st.session_state.runs}")
"""


async def sent_when_asked_as_a_run_ends(page):
    uploads, sent = MemoryUploadedFileManager("/upload"), []
    Runtime(RuntimeConfig(str(page), MemoryMediaFileStorage("/media"), uploads))
    session = AppSession(
        ScriptData(str(page)),
        uploads,
        ScriptCache(),
        lambda: sent.extend(session.flush_browser_queue()),
        {},
    )
    session.request_rerun(None)
    session._scriptrunner._script_thread.join()  # a busy server, which has not heard from the run
    session.request_rerun(None)
    async with asyncio.timeout(60):
        while "run 2" not in str(sent) or session._scriptrunner:
            await asyncio.sleep(0.01)
    session.shutdown()
    return [each.delta.new_element.text.body for each in sent if each.HasField("delta")]


@pytest.mark.parametrize(("patched", "drawn"), [(True, ["run 1", "run 2"]), (False, ["run 2"])])
def test_a_request_as_a_run_ends_loses_its_drawing_unless_patched(
    tmp_path, monkeypatch, patched, drawn
):
    (page := tmp_path / "page.py").write_text(PAGE)
    monkeypatch.setitem(sys.modules, "__main__", sys.modules["__main__"])  # a run replaces it
    monkeypatch.setattr(Runtime, "_instance", None)
    monkeypatch.setattr(AppSession, "_create_scriptrunner", streamlit_patches._start_runner)
    if patched:
        streamlit_patches.apply()
    with patch_config_options({"runner.fastReruns": False, "server.fileWatcherType": "none"}):
        assert asyncio.run(sent_when_asked_as_a_run_ends(page)) == drawn
