"""``papar ui``."""

from contextlib import suppress

import click

from papar_flows.orchestration.prefect import ui
from papar_flows.orchestration.prefect.connection import prefect_settings


@click.command("ui")
@click.option("--port", type=click.IntRange(0, 65535), default=4200, show_default=True)
def command(port: int) -> None:
    """Keep Prefect's server and UI on loopback. Later runs on this host report to it."""
    settings = prefect_settings()
    click.echo("Starting Prefect's server", err=True)
    variables = settings.to_environment_variables(exclude_unset=True)
    with suppress(KeyboardInterrupt), ui.serving(settings.home, variables, port) as server:
        click.echo(f"The UI is at {server.address.url.removesuffix('/api')}")
        click.echo(f"Its password is the content of {ui.password_file(settings.home)}")
        if settings.api.url:
            click.echo(
                f"papar: warning: runs go to {settings.api.url} while PREFECT_API_URL is set",
                err=True,
            )
        server.wait()
        raise server.failure("has ended")
