"""`funduscope cameras`: name the clinic's cameras, calibrate them and keep watch on them."""

from pathlib import Path
from typing import TYPE_CHECKING, Annotated, Any

import typer

from funduscope.system.console import (
    BundleOption,
    DataDirOption,
    JsonOption,
    new_app,
    show,
    show_json,
)
from funduscope_ui.cli.records import open_clinic

if TYPE_CHECKING:
    from funduscope.clinic.cameras.use_cases import Camera, Cameras

app = new_app("Name the clinic's cameras, put calibrations into service, and check for drift.")

CameraArgument = Annotated[
    str, typer.Argument(help="A camera's name or signature, from `cameras list`.")
]


def _open(data_dir: Path | None, bundle: Path | None = None, create: bool = False) -> "Cameras":
    from funduscope.bundle import open_bundle

    opened = open_bundle(bundle)
    return open_clinic(data_dir, create).cameras.under(opened)


def _facts(cameras: "Cameras", camera: "Camera") -> dict[str, Any]:
    usage = cameras.usage(camera)
    return {
        "camera": camera.label,
        "named": bool(camera.name),
        "signatures": list(camera.signatures),
        "turns": camera.upside_down,
        "visits": usage.visits,
        "last_used": usage.last and usage.last.isoformat(),
        "calibrations": [
            {
                "number": each.number,
                "saved": each.saved.isoformat(),
                "conditions": list(each.calibrations),
                "in_service": each == camera.in_service,
                "applies": cameras.applies(each),
                "meets_targets": each.meets_targets,
                "summary": each.summary,
            }
            for each in cameras.calibrations(camera)
        ],
    }


def _describe(cameras: "Cameras", camera: "Camera") -> None:
    facts = _facts(cameras, camera)
    last = f", the last on {facts['last_used']}" if facts["last_used"] else ""
    show(
        f"{camera.label}{' (new)' * (not camera.name)}: recognised by "
        f"{', '.join(camera.signatures)}. Visits: {facts['visits']}{last}."
        + " It turns its image."
        * camera.upside_down
    )
    for each in facts["calibrations"]:
        states = [
            "in service" if each["in_service"] else "not in service",
            *["fitted for other networks, so it does not apply"] * (not each["applies"]),
            *["missed its targets"] * (not each["meets_targets"]),
        ]
        show(
            f"  Calibration {each['number']} of {each['saved'][:10]}, for "
            f"{', '.join(each['conditions'])}: {'; '.join(states)}. {each['summary']}".rstrip()
        )


@app.command("list")
def list_cameras(
    as_json: JsonOption = False, bundle: BundleOption = None, data_dir: DataDirOption = None
) -> None:
    """List the cameras and their calibrations."""
    cameras = _open(data_dir, bundle)
    known = cameras.all()
    for camera in known:
        if as_json:
            show_json(_facts(cameras, camera))
        else:
            _describe(cameras, camera)
    if not (known or as_json):
        show("No camera yet. One is listed after its first visit, or after `cameras add`.")


@app.command()
def add(
    name: Annotated[str, typer.Argument(help="A new name, or a known camera's.")],
    photos: Annotated[
        list[Path] | None, typer.Argument(help="Files or folders, as the camera exports them.")
    ] = None,
    any_size: Annotated[
        bool,
        typer.Option("--any-size", help="Also give it each untagged picture that no other claims."),
    ] = False,
    data_dir: DataDirOption = None,
) -> None:
    """Recognise a camera by these photographs' tags or size, before its first visit or after."""
    files = [
        file
        for path in photos or ()
        for file in (filter(Path.is_file, sorted(path.rglob("*"))) if path.is_dir() else [path])
    ]
    cameras = _open(data_dir, create=True)
    _describe(cameras, cameras.enrol(name, files, any_size))


@app.command()
def change(
    camera: CameraArgument,
    name: Annotated[str | None, typer.Option(help="What reports are to call it.")] = None,
    upside_down: Annotated[
        bool | None, typer.Option("--turns/--upright", help="Whether it turns its image.")
    ] = None,
    forget: Annotated[
        str | None, typer.Option(metavar="SIGNATURE", help="No longer recognise it by this.")
    ] = None,
    forget_specks: Annotated[
        bool, typer.Option("--forget-specks", help="Report the specks that were accepted again.")
    ] = False,
    data_dir: DataDirOption = None,
) -> None:
    """Name a camera, mark it as turning its image, or undo what it was taught."""
    if name is None and upside_down is None and forget is None and not forget_specks:
        raise typer.BadParameter("give --name, --turns, --upright, --forget or --forget-specks")
    cameras = _open(data_dir)
    found = cameras.named(camera)
    if forget is not None:
        found = cameras.forget(found, forget)
    if forget_specks:
        cameras.watch.forget_specks(found)
    _describe(cameras, cameras.change(found, name, upside_down))


@app.command()
def merge(
    camera: CameraArgument,
    into: Annotated[str, typer.Argument(help="The one whose name and settings stay.")],
    data_dir: DataDirOption = None,
) -> None:
    """Say that two listed cameras are one, as when it exports in two formats."""
    cameras = _open(data_dir)
    _describe(cameras, cameras.merge(cameras.named(camera), cameras.named(into)))


@app.command()
def use(
    camera: CameraArgument,
    number: Annotated[int, typer.Argument(min=1, help="A calibration's, from `cameras list`.")],
    anyway: Annotated[bool, typer.Option("--anyway", help="Though it missed its targets.")] = False,
    bundle: BundleOption = None,
    data_dir: DataDirOption = None,
) -> None:
    """Put a calibration into service. It applies from the next photograph, with no restart."""
    cameras = _open(data_dir, bundle)
    _describe(cameras, cameras.put_in_service(cameras.named(camera), number, anyway))


@app.command()
def withdraw(
    camera: CameraArgument, bundle: BundleOption = None, data_dir: DataDirOption = None
) -> None:
    """Go back to the bundle's own calibration. The withdrawn one stays on record."""
    cameras = _open(data_dir, bundle)
    _describe(cameras, cameras.withdraw(cameras.named(camera)))


@app.command()
def check(bundle: BundleOption = None, data_dir: DataDirOption = None) -> None:
    """Print the cameras' notices, and exit with 1 if there are any."""
    watch = _open(data_dir, bundle).watch
    lines = watch.notices().lines
    for dirt in watch.dirt():
        places = ", ".join(f"({speck.x:+.2f}, {speck.y:+.2f})" for speck in dirt.specks[:5])
        lines.append(
            f"{dirt.notice} The strongest, in radii right and down of the centre: {places}."
        )
    show(*lines or ["No camera needs attention."])
    if lines:
        raise typer.Exit(1)


@app.command()
def cleaned(camera: CameraArgument, data_dir: DataDirOption = None) -> None:
    """Say that a camera's lens has been cleaned, which ends its notice."""
    cameras = _open(data_dir)
    found = cameras.named(camera)
    cameras.watch.mark_cleaned(found)
    show(f"{found.label}: only later photographs are searched for specks.")
