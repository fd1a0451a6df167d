"""`funduscope centre`, `sync` and `report`."""

from pathlib import Path
from typing import Annotated

import typer

from funduscope.system.console import (
    DataDirOption,
    JsonOption,
    complain,
    new_app,
    number_table,
    show,
    show_json,
)
from funduscope.system.storage import write_atomically
from funduscope_ui.cli.records import DayOption, OutFile, open_clinic

app = new_app("Run a grading centre, or join one.")

Name = Annotated[str, typer.Argument(help="The clinic's.")]


@app.command()
def invite(name: Name, out: OutFile, data_dir: DataDirOption = None) -> None:
    """At the centre: write a clinic's invitation. It is secret, and for that clinic alone."""
    open_clinic(data_dir, create=True).programme.invite(name, out)
    show(f"Wrote {out}. Take it to the clinic by hand, and not through the place for packets.")


@app.command()
def join(
    file: Annotated[Path, typer.Argument(help="From `centre invite`.")],
    data_dir: DataDirOption = None,
) -> None:
    """At a clinic: join the centre. Every visit is then sent there."""
    data = file.read_bytes()
    name = open_clinic(data_dir, create=True).programme.join(str(file), data)
    show(f"Joined as {name}. Now delete {file}, and run `funduscope sync PLACE`.")


@app.command()
def revoke(name: Name, data_dir: DataDirOption = None) -> None:
    """At the centre: take nothing more from a clinic, and send it nothing. Its visits stay."""
    open_clinic(data_dir).programme.revoke(name)
    show(f"Revoked {name}.")


def sync(
    place: Annotated[str, typer.Argument(help="A folder, or s3://bucket/prefix.")],
    as_json: JsonOption = False,
    resend: Annotated[
        bool, typer.Option("--resend", help="All, as after a restore there.")
    ] = False,
    data_dir: DataDirOption = None,
) -> None:
    """Exchange packets with the centre or the clinics. It exits with 1 if any was refused."""
    from funduscope.connect.places import Place

    programme = open_clinic(data_dir).programme
    done, links = programme.sync(Place(place), resend), programme.links()
    for line in (*done.refused, *done.faults):
        complain(line)
    for visit in done.held:
        complain(
            f"warning: visit {visit}: it has changed since it was graded, so that grade is held"
        )
    if as_json:
        waiting = (
            vars(link)
            | {
                name: at and at.isoformat()
                for name, at in (("heard", link.heard), ("since", link.since))
            }
            for link in links
        )
        show_json(vars(done) | {"links": list(waiting)})
    else:
        show(str(done))
        for link in (link for link in links if link.since and not link.revoked):
            show(f"{link.name}: {link.waiting} with no receipt, since {link.since:%Y-%m-%d %H:%M}.")
    if done.refused or done.faults:
        raise typer.Exit(1)


def report(
    since: DayOption = None,
    until: DayOption = None,
    as_json: JsonOption = False,
    csv: Annotated[Path | None, typer.Option(metavar="OUT.csv", dir_okay=False)] = None,
    html: Annotated[Path | None, typer.Option(metavar="OUT.html", dir_okay=False)] = None,
    data_dir: DataDirOption = None,
) -> None:
    """The programme's figures, by clinic, camera and grader. It names no patient."""
    from funduscope.reports import programme

    days = (day.date() if day else None for day in (since, until))
    found = open_clinic(data_dir).programme.report(*days)
    for out, make in ((csv, programme.csv), (html, programme.page)):
        if out:
            write_atomically(out, make(found))
    if as_json:
        show_json(found)
    else:
        rows = ([label, *values] for label, values in programme.lines(found))
        show(number_table(["", "All", *found["clinics"]], rows))
