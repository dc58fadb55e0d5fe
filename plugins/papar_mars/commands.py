"""``papar stream``."""

import click

import papar_flows
from papar_flows.api.internal import DEVICES


@click.command()
@click.argument("stage", type=click.Choice(["map", "reduce", "advance"]))
@click.argument("program")
@click.option(
    "--param", "params", multiple=True, metavar="NAME=VALUE", help="A parameter of the program."
)
@click.option(
    "--plugin", "plugins", multiple=True, metavar="PATH", help="A descriptor, or a folder of them."
)
@click.option("--device", default="auto", type=click.Choice(DEVICES), show_default=True)
def stream(
    stage: str, program: str, params: tuple[str, ...], plugins: tuple[str, ...], device: str
) -> None:
    """Run a MapReduce program's stage as a Hadoop Streaming filter."""
    from papar_mars.hadoop_streaming import stream

    if bare := [param for param in params if "=" not in param]:
        raise papar_flows.ConfigError(f'--param "{bare[0]}": write NAME=VALUE')
    parameters = dict(param.split("=", 1) for param in params)
    stream(stage, papar_flows.make_operator(program, parameters, plugins), device)
