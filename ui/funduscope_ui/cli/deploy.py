"""`funduscope kiosk`, `build`, `pack` and `doctor`."""

import sysconfig
from pathlib import Path
from typing import Annotated

import typer

from funduscope.system.compute import Backend, Machine, Precision
from funduscope.system.console import (
    BackendOption,
    BundleOption,
    DataDirOption,
    JsonOption,
    PrecisionOption,
    show,
    show_json,
)
from funduscope_ui.cli.serve import DicomPort, FhirServer, HttpPort, Pacs, Worklist, overrides_from


def kiosk(
    port: Annotated[int, typer.Option(min=1, max=65535)] = 8501,
    browser: Annotated[bool, typer.Option(help="Open the page in the default browser.")] = True,
    bundle: BundleOption = None,
    backend: BackendOption = Backend.AUTO,
    data_dir: DataDirOption = None,
    address: Annotated[str, typer.Option(help="Any other needs accounts and TLS.")] = "127.0.0.1",
    tls_cert: Annotated[Path | None, typer.Option(metavar="FILE", help="In PEM form.")] = None,
    tls_key: Annotated[Path | None, typer.Option(metavar="FILE", help="In PEM form.")] = None,
    precision: PrecisionOption = Precision.AUTO,
    http_port: HttpPort = None,
    dicom_port: DicomPort = None,
    pacs: Pacs = None,
    worklist: Worklist = None,
    fhir_server: FhirServer = None,
) -> None:
    """Open the clinic's page, and run its connections. By default only this computer reaches it."""
    if (tls_cert is None) != (tls_key is None):
        raise typer.BadParameter("give both --tls-cert and --tls-key, or neither")
    from funduscope_ui.kiosk.server import serve

    tls = (tls_cert, tls_key) if tls_cert and tls_key else None
    overrides = overrides_from(
        http_port=http_port,
        dicom_port=dicom_port,
        pacs=pacs,
        worklist=worklist,
        fhir_server=fhir_server,
    )
    serve(port, browser, bundle, backend, data_dir, address, tls, precision, overrides)


def build(
    bundle: BundleOption = None,
    force: Annotated[bool, typer.Option("--force", help="Build even what is cached.")] = False,
    backend: Annotated[Backend, typer.Option(help="auto means tensorrt.")] = Backend.AUTO,
) -> None:
    """Build TensorRT FP16 engines for this machine, or prepare the CPU's graphs."""
    from funduscope.backends.cpu_cache import open_on_cpu
    from funduscope.bundle import open_bundle
    from funduscope_export.build import build_engines

    if backend is Backend.CPU:
        opened = open_bundle(bundle)
        for task in opened.manifest.tasks:
            open_on_cpu(opened.graph(task), force).close()
            print(f"{task}: ready for the CPU")
        return
    report = build_engines(open_bundle(bundle), force)
    for task, engine in report.engines.items():
        state = "built" if engine.built_now else "already cached"
        print(f"{task}: {state}, {len(engine.plan) / 1e6:.1f} MB, {engine.path}")
    if report.gpu:
        print(f"The {report.tensorrt} engines agree with the CPU on {report.gpu}.")
    else:
        print(f"The {report.tensorrt} engines have not been run: this machine has no usable GPU.")


def pack(
    out: Annotated[Path, typer.Option(metavar="DIR", help="A new or empty folder.")],
    machine: Annotated[Machine, typer.Option("--for", help="The computer to install on.")],
    python: Annotated[
        str, typer.Option(metavar="3.N", help="Its Python's version.")
    ] = sysconfig.get_python_version(),
) -> None:
    """Gather everything for installing with no network. Run it in the Funduscope folder."""
    from funduscope_ui import offline

    if python not in offline.PYTHONS:
        raise typer.BadParameter(
            f"choose one of {', '.join(offline.PYTHONS)}", param_hint="--python"
        )
    wheels = offline.pack(Path.cwd(), out, machine, python)
    windows = machine is Machine.WINDOWS
    needs = "the Visual C++ Redistributable" if windows else "its venv module"
    install = rf"py -{python} install.py C:\Funduscope"
    install = install if windows else f"python{python} install.py ~/funduscope"
    show(
        f"{out}: {len(wheels)} packages, {sum(w.stat().st_size for w in wheels) / 1e6:.0f} MB.",
        f"The other computer needs Python {python} and {needs}, which are not included.",
        f"Copy the folder there, and in it run: {install}",
    )


def doctor(
    bundle: BundleOption = None, as_json: JsonOption = False, data_dir: DataDirOption = None
) -> None:
    """Say what this machine can run, and why not more."""
    from dataclasses import asdict

    from rich.table import Table

    from funduscope.clinic.upkeep.machine_checks import diagnose

    checks = diagnose(bundle, data_dir)
    if as_json:
        show_json([asdict(check) for check in checks])
    else:
        table = Table(box=None, show_header=False)
        for _ in range(3):
            table.add_column(overflow="fold")
        for check in checks:
            table.add_row(check.name, "yes" if check.ok else "no", check.detail)
        show(table)
    if any(check.required and not check.ok for check in checks):
        raise typer.Exit(1)
