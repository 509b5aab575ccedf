"""A fleet whose consumer is down for ten minutes, with the default spool."""

import time

from .consumer import Consumer
from .report import Report
from .settings import Settings
from .switches import REMOTE_WRITE, Shape, site

# Of `--agents`.
SHARE = 0.3
# A queue that is younger than this holds no backlog.
CAUGHT_UP_SECONDS = 2


def run(settings: Settings, report: Report) -> None:
    shape, seconds = Shape(max(1, int(SHARE * settings.agents))), 60 * settings.outage_minutes
    report.heading(f"fleet-outage: {shape}, with remote write down for {seconds} s; one run")
    receiver = Consumer(lambda _: None)
    output = receiver.output() + REMOTE_WRITE
    with receiver.up(), site(settings.binary, shape, output, 3 * seconds) as one:
        one.start()
        before, take, receiver.take = one.read(), receiver.take, None
        outage, backlog = one.watch(seconds), one.host.backlog()
        returned, receiver.take = one.read(), take
        while one.host.backlog().get("oldest_seconds", 0) > CAUGHT_UP_SECONDS:
            if time.monotonic() > returned.seconds + 2 * seconds:
                break
            time.sleep(0.5)
        end, peak = one.read(), one.host.process.peak_mebibytes()
        rejected = one.host.backlog()["rejected_records"]
    replay = end - returned
    for label, figure, decimals in [
        ("records that waited", backlog["queued_records"], 0),
        ("the spool, MiB", backlog["spool_bytes"] / 2**20, 0),
        ("its limit, MiB", backlog["limit_bytes"] / 2**20, 0),
        ("bytes a record", backlog["spool_bytes"] / backlog["queued_records"], 1),
        ("cores during the outage", outage.cores, 2),
        ("until it has caught up, s", replay.seconds, 0),
        ("samples written a second meanwhile", replay.written / replay.seconds, 0),
        ("peak memory, MiB", peak, 0),
    ]:
        report.side_by_side(label, [figure], decimals)
    report.target("nothing lost", not end.dropped and not rejected)
    report.target("no round missed", (end - before).has_every_round(shape))
    report.target("caught up in as long as it was down", replay.seconds <= seconds)
