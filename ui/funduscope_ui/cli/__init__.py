"""The `funduscope` command. Each subcommand imports what it needs only when it runs."""

from funduscope.system.console import new_app, run
from funduscope_ui.cli import accounts, data, deploy, exchange, models, records, screen, serve

app = new_app("Offline retinal screening from fundus photographs.")
for command in (
    deploy.kiosk,
    serve.serve,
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
records.app.command("import")(exchange.import_folder)
records.app.command()(exchange.inbox)
records.app.command()(exchange.outbox)
app.add_typer(records.app, name="records")
app.add_typer(accounts.app, name="accounts")


def main() -> None:
    run(app)
