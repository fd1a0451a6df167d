"""What the kiosk changes in Streamlit because no setting does."""

from streamlit import net_util
from streamlit.runtime.app_session import AppSession, AppSessionState
from streamlit.runtime.scriptrunner import RerunData

_start_runner = AppSession._create_scriptrunner


def apply() -> None:
    # It would look up this machine's addresses over the network when another site's page connects.
    for lookup in ("get_external_ip", "get_internal_ip"):
        setattr(net_util, lookup, lambda: None)
    AppSession._create_scriptrunner = _start_in_turn  # type: ignore[method-assign, assignment]


def _start_in_turn(session: AppSession, request: RerunData) -> None:
    """A new runner would discard what the last has drawn and not yet sent, such as a download."""
    if session._state is AppSessionState.SHUTDOWN_REQUESTED:
        return
    if session._scriptrunner is None:
        _start_runner(session, request)
    elif not session._scriptrunner.request_rerun(request):
        session._event_loop.call_later(0.001, _start_in_turn, session, request)
