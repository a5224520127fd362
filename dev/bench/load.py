"""Mixed load with inserts and faults, on its own servers on loopback. A wrong answer, a hang or a leak fails it."""

import argparse
import sys
import time
from collections import Counter
from collections.abc import Iterable
from concurrent.futures import ThreadPoolExecutor
from contextlib import ExitStack
from pathlib import Path
from statistics import median, quantiles
from tempfile import TemporaryDirectory
from threading import Event

from .command import parser_for, run
from .crowd import crowded_server
from .faults import World
from .panels import FRESH_SECONDS, Range
from .report import Report, ms, progress
from .stack import plugin_host
from .traffic import HANG_SECONDS, LENGTHS, Traffic

#: From the second quarter of the run to the last. The first fills the caches and pools.
ALLOWED_GROWTH, ALLOWED_MEGABYTES = 1.1, 2


def mixed_load(options: argparse.Namespace, folder: Path, report: Report) -> None:
    with ExitStack() as running:
        # Each outage brings hundreds of warnings.
        grafana, host = running.enter_context(plugin_host(options.host, options.plugin, log_level="error"))
        grafana.timeout = HANG_SECONDS
        plugin, world = host.child(), World(folder / "load", grafana, options.rows, running)
        traffic, stop, memory = Traffic(world), Event(), []
        progress(f"{options.clients} clients for {options.seconds} s")
        with ThreadPoolExecutor(options.clients + 2) as pool:
            tasks = [pool.submit(traffic.client, seed, stop, options.pause) for seed in range(options.clients)]
            tasks += [pool.submit(world.insert_new_rows, stop), pool.submit(world.disturb, stop, options.gap)]
            try:
                end = time.monotonic() + options.seconds
                # Reading its memory fails if the plugin has died.
                while time.monotonic() < end and not any(task.done() for task in tasks):
                    memory.append(plugin.megabytes())
                    time.sleep(1)
            finally:
                stop.set()
        for task in tasks:
            task.result()
        report_traffic(traffic, report)
        report_memory(memory, plugin.megabytes(peak=True), report)
        report_recovery(traffic, report)


def counted(names: Iterable[str]) -> str:
    return "; ".join(f"{name}: {count:,}" for name, count in Counter(names).most_common())


def report_traffic(traffic: Traffic, report: Report) -> None:
    tally, counts = traffic.tally, traffic.tally.counts
    report.add("requests", f"{counts['requests']:,}, of which {counts['errors in an outage']:,} failed in an outage")
    report.add("disturbances", counted(episode.name for episode in traffic.world.episodes))
    report.add("routes", counted(tally.reasons))
    from_rollups, from_cache = counts["compared, from a rollup"], counts["compared, from the cache"]
    compared = f"{counts['compared']:,}: {from_rollups:,} from a rollup, {from_cache:,} from the cache"
    report.add("answers compared with raw", compared, "some of each", from_rollups > 0 and from_cache > 0)
    for fault in ("wrong answers", "other errors", "hangs"):
        report.add(fault, str(counts[fault]), "0", counts[fault] == 0)
    waits = f"median {ms(median(tally.seconds))}, 99% within {ms(quantiles(tally.seconds, n=100)[-1])}"
    report.add("waits outside an outage", f"{waits}; the longest of all was {ms(tally.longest)}")


def report_memory(samples: list[float], peak: float, report: Report) -> None:
    quarters = [median(samples[len(samples) * part // 4 : len(samples) * (part + 1) // 4]) for part in range(4)]
    result = f"{', '.join(f'{each:.1f}' for each in quarters)} MB; peak {peak:.1f} MB"
    met = quarters[3] <= quarters[1] * ALLOWED_GROWTH + ALLOWED_MEGABYTES
    report.add("the plugin's memory in each quarter of the run", result, "no growth", met)


def report_recovery(traffic: Traffic, report: Report) -> None:
    """Once all is quiet, the newest rows can be compared too."""
    time.sleep(2 * FRESH_SECONDS)
    world, span, good = traffic.world, Range.last(max(LENGTHS)), 0
    cases = [(source, panel) for source in (world.steady, world.changing) for panel in traffic.panels]
    for source, panel in cases:
        # The cache may hold periods that were read from raw while a rollup was away.
        answer, cached = (source.ask(panel, span, acceleration="always", cache=cache) for cache in (False, True))
        raw = world.oracle.ask(panel, span)
        difference = answer.difference(raw) or cached.difference(raw)
        if difference or not answer.indicator["accelerated"]:
            progress(f"Afterwards, {panel.title}, by {answer.route}: {difference or 'not accelerated'}")
        else:
            good += 1
    report.add("afterwards, accelerated and equal to raw", f"{good} of {len(cases)} queries", "all", good == len(cases))


def main() -> int:
    parser = parser_for("make load", __doc__)
    parser.add_argument("--seconds", type=int, default=600, help="the length of the mixed load; 0 leaves it out")
    parser.add_argument("--clients", type=int, default=100, help="each has a connection of its own")
    parser.add_argument("--pause", type=float, default=3, help="a client's mean wait between requests, in seconds")
    parser.add_argument("--gap", type=float, default=12, help="the seconds between two disturbances")
    parser.add_argument("--rows", type=int, default=500_000, help="the rows of each raw table")
    parser.add_argument("--tables", type=int, default=5000, help="the tables of the crowded server; 0 leaves it out")
    options, report = parser.parse_args(), Report()
    with TemporaryDirectory(prefix="rollhouse-") as folder:
        try:
            if options.seconds:
                mixed_load(options, Path(folder), report)
            if options.tables:
                crowded_server(options, Path(folder), report)
        finally:
            report.print()
    return 0 if report.all_met else 1


sys.exit(run(main))
