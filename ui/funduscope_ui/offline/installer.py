"""Install Funduscope from the folder that holds this file, with no network.

Give it a new folder to install into, or that of an earlier installation to upgrade it.
The clinic's records are elsewhere, and are not touched.
"""

# `funduscope pack` copies this file as install.py. It may use only the standard library.

import argparse
import json
import subprocess
import sys
import sysconfig
from pathlib import Path


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("folder", type=Path)
    folder, here = parser.parse_args().folder.absolute(), Path(__file__).absolute().parent
    wanted = json.loads((here / "target.json").read_bytes())
    found = {"python": sysconfig.get_python_version(), "platform": sysconfig.get_platform()}
    if found != wanted:
        both = ("Python {python} on {platform}".format(**each) for each in (wanted, found))
        sys.exit("error: these files are for {}, but this is {}".format(*both))
    ours = (folder / "pyvenv.cfg").exists()
    if folder.exists() and not ours and (not folder.is_dir() or any(folder.iterdir())):
        sys.exit(f"error: {folder}: not empty, and not an earlier installation")
    if ours and f"version = {found['python']}." not in (folder / "pyvenv.cfg").read_text("utf-8"):
        sys.exit(f"error: {folder}: it was installed with another Python; choose a new folder")
    programs = folder / ("Scripts" if sys.platform == "win32" else "bin")
    install = ("-m", "pip", "install", "--quiet", "--no-index", "--disable-pip-version-check")
    source = ("--find-links", "wheels", "--require-hashes", "--requirement", "requirements.txt")
    steps: dict[str, tuple[str | Path, ...]] = {
        "Making the environment": (sys.executable, "-m", "venv", folder),
        "Installing": (programs / "python", *install, *source),
        "Checking this computer": (programs / "funduscope", "doctor"),
    }
    for name, command in steps.items():
        print(f"{name}...", flush=True)
        if subprocess.run(command, cwd=here).returncode:
            sys.exit(f"error: {name.lower()} failed; the lines above say why")
    print(f"Funduscope is installed. Start it with: {programs / 'funduscope'} kiosk")


if __name__ == "__main__":
    main()
