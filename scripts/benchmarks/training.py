"""The work from which scripts/build-tuned learns what is hot. It measures nothing.

What is not run here is compiled for size. A process writes its counts only if it is stopped gently.
"""

import time
from collections.abc import Sequence

from . import archive, simulator, traps
from .consumer import Consumer
from .fleet_exporter import SCRAPE_OUTPUT
from .host import trapline
from .process import scratch
from .settings import Settings
from .switches import JSON_FILE, REMOTE_WRITE, Shape, site

SWITCHES = Shape(1_000)
SECONDS = 3
TRAP_RATE = 50_000


def poll_switches(settings: Settings, output: str, consumer: Consumer | None = None) -> None:
    """A consumer is down for a while, so that the spool is written and read."""
    with site(settings.binary, SWITCHES, output, 10 * SECONDS) as one:
        one.start()
        names = [entry["name"] for entry in one.host.call("GET", "/v1/schedules")["items"]]
        often = (name for name in names if name.endswith("-often"))
        one.host.apply("".join(f'schedules.{name}.every = "2s"\n' for name in often))
        if consumer:
            take, consumer.take = consumer.take, None
            time.sleep(SECONDS)
            consumer.take = take
        time.sleep(2 * SECONDS)
        if output == SCRAPE_OUTPUT:
            for target in one.host.call("GET", "/v1/scrape/records/targets"):
                one.host.fetch(f"/v1/scrape/records?target={target['labels']['__param_target']}")
        one.host.process.stop()
        one.switches.stop()


def poll_variables(settings: Settings, flags: Sequence[str]) -> None:
    with (
        scratch() as folder,
        simulator.agents(settings.binary, folder, 1_000, "50ms", SECONDS, flags) as agents,
        trapline(settings.binary, folder) as host,
    ):
        host.apply(agents.document)
        time.sleep(SECONDS)
        host.process.stop()
        agents.stop()


def receive_traps(settings: Settings, credential: str, flags: Sequence[str]) -> None:
    with scratch() as folder, trapline(settings.binary, folder) as host:
        host.apply(credential + traps.MONITOR)
        with simulator.traps(
            settings.binary, folder, host.traps, traps.SENDERS, TRAP_RATE, SECONDS, flags
        ) as senders:
            time.sleep(SECONDS)
            senders.stop()
        host.process.stop()


def archive_traps(settings: Settings) -> None:
    with (
        scratch() as folder,
        trapline(settings.binary, folder, archive.STREAM) as host,
        archive.ingestor(settings, host, folder, "default") as ingestor,
    ):
        host.apply(archive.ALL_TRAPS)
        archive.send(settings, folder, host, 2 * TRAP_RATE, archive.BURST, SECONDS)
        ingestor.close()
        host.process.stop()


def run(settings: Settings) -> None:
    poll_switches(settings, JSON_FILE)
    poll_switches(settings, SCRAPE_OUTPUT)
    consumer = Consumer(lambda _: None)
    with consumer.up():
        poll_switches(settings, consumer.output() + REMOTE_WRITE + 'repeat = "4s"\n', consumer)
    for credential, flags in [
        (traps.V2C_CREDENTIAL, simulator.V2C),
        (traps.V3_CREDENTIAL, simulator.v3()),
    ]:
        poll_variables(settings, flags)
        receive_traps(settings, credential, flags)
    archive_traps(settings)
