"""Bring the shipped catalogues up to date with the source, and list what is left to translate."""

import sys
from pathlib import Path

from funduscope.locale.extraction import update_shipped

if __name__ == "__main__":
    lines = update_shipped([Path(folder) for folder in sys.argv[1:]])
    print(*lines or ["Every message is translated."], sep="\n")
    sys.exit(bool(lines))
