"""Every subcommand of `funduscope`. Each imports what it needs only when it runs."""

from typing import Annotated

import typer

from funduscope.system.console import new_app
from funduscope.system.machine import installed_version
from funduscope_ui.cli import (
    accounts,
    cameras,
    data,
    deploy,
    models,
    programme,
    records,
    register,
    screen,
    serve,
    validate,
)
from funduscope_ui.cli.records import erasing, exchange, follow_up, upkeep

app = new_app("Offline retinal screening from fundus photographs.")
for command in (
    deploy.kiosk,
    serve.serve,
    programme.sync,
    programme.report,
    screen.screen,
    data.data,
    validate.validate,
    models.train,
    models.evaluate,
    models.ablate,
    models.export,
    data.calibrate,
    deploy.build,
    deploy.pack,
    deploy.doctor,
):
    app.command()(command)
records.app.command("import")(exchange.import_folder)
for subcommand in (
    follow_up.work_list,
    follow_up.follow_up,
    exchange.inbox,
    exchange.outbox,
    upkeep.backup,
    upkeep.daily_backup,
    upkeep.restore,
    upkeep.verify,
    upkeep.recovery_key,
    upkeep.unlock,
    erasing.consent,
    erasing.erase,
    erasing.erase_again,
    erasing.retention,
):
    records.app.command()(subcommand)
app.add_typer(records.app, name="records")
app.add_typer(register.app, name="register")
app.add_typer(programme.app, name="centre")
app.add_typer(accounts.app, name="accounts")
app.add_typer(cameras.app, name="cameras")


def _show_version(asked: bool) -> None:
    if asked:
        print(f"funduscope {installed_version('funduscope')}")
        raise typer.Exit


@app.callback()
def _options(
    version: Annotated[
        bool,
        typer.Option("--version", callback=_show_version, is_eager=True, help="Print the version."),
    ] = False,
) -> None:
    pass
