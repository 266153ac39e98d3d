"""The `martech-sandbox` command."""

import json
import signal
import threading
from pathlib import Path

import click

from martech_sandbox.marketo import Marketo
from martech_sandbox.server import Sandbox
from martech_sandbox.sfmc import Sfmc

_PORT = click.IntRange(0, 65535)


@click.command(context_settings={"show_default": True})
@click.option("--sfmc-port", type=_PORT, default=8701, help="0 takes a free port.")
@click.option("--marketo-port", type=_PORT, default=8702)
@click.option(
    "--size",
    type=click.IntRange(0),
    default=200,
    help="Customers and leads to start with. 0 starts empty.",
)
@click.option("--seed", default=0, help="For the data and for faults with a chance.")
@click.option(
    "--latency", type=click.FloatRange(0), default=0.0, help="Seconds for each call."
)
@click.option(
    "--wsdl",
    type=click.Path(exists=True, dir_okay=False, path_type=Path),
    help="Your copy of etframework.wsdl, for clients that download it.",
)
def main(
    sfmc_port: int,
    marketo_port: int,
    size: int,
    seed: int,
    latency: float,
    wsdl: Path | None,
) -> None:
    """Serve Marketing Cloud, Marketo and a Personalization feed on 127.0.0.1.

    Once they are ready, one line of JSON on stdout gives the settings for each.
    """
    stop = threading.Event()
    for ending in (signal.SIGINT, signal.SIGTERM):
        signal.signal(ending, lambda *_: stop.set())
    with Sandbox() as box:
        sfmc, marketo = Sfmc(box.clock, seed, wsdl), Marketo(box.clock, seed)
        for service, port in ((sfmc, sfmc_port), (marketo, marketo_port)):
            service.latency = latency
            if size:
                service.populate(size)
            try:
                box.serve(service, port)
            except OSError as error:
                raise click.ClickException(
                    f"Cannot listen on port {port}: {error.strerror}."
                ) from None
        settings = {
            "sfmc": {"auth_uri": sfmc.url, **_credentials(sfmc)},
            "marketo": {"endpoint": marketo.url, **_credentials(marketo)},
        }
        click.echo(json.dumps(settings))
        stop.wait()


def _credentials(service: Sfmc | Marketo) -> dict[str, str]:
    return {"client_id": service.client_id, "client_secret": service.client_secret}
