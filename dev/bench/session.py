"""What the benchmark's sections share."""

import argparse
from collections.abc import Callable, Iterator
from contextlib import contextmanager
from dataclasses import dataclass, field
from functools import cached_property
from pathlib import Path
from statistics import median

from .clients import Browser, ClickHouse, Source
from .data import Vitals
from .panels import Overview, Range, seconds
from .report import Report, progress
from .stack import Process, plugin_host


@dataclass
class Session:
    options: argparse.Namespace
    clickhouse: ClickHouse
    source: Source
    browser: Browser
    report: Report = field(default_factory=Report)

    @cached_property
    def vitals(self) -> Vitals:
        return Vitals(self.clickhouse, self.options.cli, self.options.rows).fill()

    @cached_property
    def tenth_of_vitals(self) -> Vitals:
        return Vitals(self.clickhouse, self.options.cli, self.options.rows // 10).fill()

    def span(self) -> Range:
        return Range.last(seconds(self.options.range))

    def proven(self, vitals: Vitals) -> Overview:
        overview = Overview(vitals.database)
        progress(f"Waiting for the proofs on {vitals.database}")
        self.source.prove(overview.panels, self.span())
        return overview

    @contextmanager
    def fresh_plugin(self, binary: Path) -> Iterator[tuple[Source, Process]]:
        """A process that has answered nothing yet."""
        with plugin_host(self.options.host, binary) as (grafana, host):
            yield grafana.add_source(self.clickhouse), host.child()


def interleaved(repeats: int, *timers: Callable[[], float]) -> list[float]:
    """Each timer's median. They take turns, and turns at going first, so that a slow spell slows them all."""
    samples: list[list[float]] = [[] for _ in timers]
    for repeat in range(repeats):
        for turn in range(len(timers)):
            index = (repeat + turn) % len(timers)
            samples[index].append(timers[index]())
    return [median(each) for each in samples]
