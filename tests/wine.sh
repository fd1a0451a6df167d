#!/usr/bin/env bash
# Install the offline folder for Windows under Wine, and run a clinic's day there.
# It needs micromamba, and Debian's wine, wine64 and binutils-mingw-w64-x86-64.
set -euo pipefail
cd "$(dirname "$0")/.."
funduscope=${1:?give the path of the funduscope command}

for need in wine micromamba x86_64-w64-mingw32-ld; do
  command -v "$need" >/dev/null || { echo "$need is missing; see docs/development.md" >&2; exit 1; }
done
scratch=$(mktemp -d)
export WINEPREFIX=$scratch/wine WINEDEBUG=-all
trap 'wineserver --kill || true; rm -rf "$scratch"' EXIT

"$funduscope" pack --for windows --python 3.12 --out "$scratch/offline"
micromamba create --quiet --yes --platform win-64 --prefix "$scratch/python" \
  --override-channels --channel conda-forge python=3.12
rm -rf "$scratch/python/lib"  # laid out for Linux, and Windows would take it for Lib

# Wine 8 lacks three things. NumPy needs Microsoft's own C runtime, which came with Python.
export WINEDLLOVERRIDES="mscoree,mshtml,winedbg.exe=d;ucrtbase,msvcp140,msvcp140_1,vcruntime140,vcruntime140_1=n,b"
wine winecfg -v win10
# Python's `platform` crashes in WMI, and can do without it.
rm "$scratch/python/DLLs/_wmi.pyd"
# Packages written in Rust take their random numbers from this library.
printf 'EXPORTS\nProcessPrng = advapi32.SystemFunction036\n' >"$scratch/random.def"
x86_64-w64-mingw32-ld -shared -e 0 "$scratch/random.def" \
  -o "$WINEPREFIX/drive_c/windows/system32/bcryptprimitives.dll"

day=$WINEPREFIX/drive_c/day
mkdir "$day"
cp tests/clinic_day.py "$day"
cd "$day"
# Through pipes, as Python under Wine cannot use every kind of file as a standard stream.
true | wine "$scratch/python/python.exe" "$scratch/offline/install.py" 'C:\Funduscope' 2>&1 | cat
true | wine 'C:\Funduscope\Scripts\python.exe' clinic_day.py 2>&1 | cat
