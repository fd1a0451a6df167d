"""Windows' own libraries, without which the compiled packages do not load."""

import ctypes

from funduscope.errors import FunduscopeError, one_line

# Python brings only the C runtime. ONNX Runtime is linked to these too.
_VISUAL_CPP = ("msvcp140.dll", "msvcp140_1.dll", "vcruntime140_1.dll")
_INSTALL = "install the latest Microsoft Visual C++ Redistributable (vc_redist.x64.exe)"


def check_visual_cpp() -> str:
    for name in _VISUAL_CPP:
        try:
            ctypes.CDLL(name)
        except OSError as error:
            raise FunduscopeError(f"{name} is missing; {_INSTALL}") from error
    return f"{', '.join(_VISUAL_CPP)} load"


def explain_import(error: ImportError) -> str | None:
    """What to do, if Windows could not load a compiled module. A runtime too old fails so too."""
    cause: BaseException | None = error
    while cause:  # NumPy and others wrap it in advice of their own
        # Python's own words: only the rest of the message is in the user's language.
        if isinstance(cause, ImportError) and str(cause).startswith("DLL load failed"):
            return f"{one_line(cause).rstrip('.')}; {_INSTALL}"
        cause = cause.__cause__ or cause.__context__
    return None
