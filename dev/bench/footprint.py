"""What the plugin's own process costs: idle, and for a large table."""

import time
from dataclasses import astuple, dataclass
from pathlib import Path
from statistics import median

from .answers import Failure
from .data import fill_table
from .panels import Panel, Range
from .report import ms
from .session import Session


@dataclass
class Footprint:
    cpu_seconds: float
    wait_seconds: float
    peak_megabytes: float
    idle_megabytes: float


def measure(session: Session, binary: Path, table: str) -> Footprint:
    panel, span, repeats = Panel("table", f"SELECT * FROM {table}"), Range.last(60), session.options.repeats
    with session.fresh_plugin(binary) as (source, plugin):
        source = source.identified()
        time.sleep(1)
        idle = plugin.megabytes()
        rows = {len(values) for values in source.ask(panel, span, cache=False).columns.values()}
        if rows != {session.options.table_rows}:
            raise Failure(f"{binary} answered with {rows} rows")
        # The kernel counts CPU time in hundredths of a second, so this one is a mean.
        before = plugin.cpu_seconds()
        replies = [source.ask(panel, span, cache=False).reply for _ in range(repeats)]
        cpu = (plugin.cpu_seconds() - before) / repeats
        # Until the host has the frames, and before it writes them as JSON.
        wait = median(float(reply.server_timing.partition("dur=")[2]) for reply in replies) / 1000
        return Footprint(cpu, wait, plugin.megabytes(peak=True), idle)


def footprint(session: Session) -> None:
    options = session.options
    table = fill_table(session.clickhouse, options.table_rows)
    ours = astuple(measure(session, options.plugin, table))
    official = astuple(measure(session, options.official, table)) if options.official else None
    name, megabytes = f"a table of {options.table_rows:,} rows and 6 columns", "{:.1f} MB".format
    measures = [
        (f"{name}: the plugin's CPU time", ms, 15),
        (f"{name}: the wait for its frames", ms, 6),
        (f"{name}: peak memory", megabytes, 3),
        ("idle memory", megabytes, 2),
    ]
    for index, (what, show, divisor) in enumerate(measures):
        target, own = f"1/{divisor} of the official plugin's", ours[index]
        if official:
            result = f"{own / official[index]:.3f} of it: {show(own)} against {show(official[index])}"
            session.report.add(what, result, target, own * divisor <= official[index])
        else:
            session.report.add(what, show(own), f"{target} (see --official)")
