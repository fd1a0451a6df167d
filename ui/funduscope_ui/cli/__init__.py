"""The `funduscope` command. Each subcommand imports what it needs only when it runs."""

from funduscope.system.console import new_app, run
from funduscope_ui.cli import accounts, data, deploy, models, records, screen

app = new_app("Offline retinal screening from fundus photographs.")
for command in (
    deploy.kiosk,
    screen.screen,
    data.data,
    models.train,
    models.evaluate,
    models.ablate,
    models.export,
    data.calibrate,
    deploy.build,
    deploy.doctor,
):
    app.command()(command)
app.add_typer(records.app, name="records")
app.add_typer(accounts.app, name="accounts")


def main() -> None:
    run(app)
