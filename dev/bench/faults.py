"""What happens to the servers and the data during the load run, and a record of when."""

import math
import os
import random
import re
import signal
import time
from collections.abc import Callable, Iterator
from contextlib import ExitStack, contextmanager, suppress
from dataclasses import dataclass
from http.client import HTTPException
from itertools import cycle
from pathlib import Path
from threading import Event

from .answers import Failure
from .clients import Grafana, source_settings
from .data import Family
from .panels import FRESH_SECONDS, seconds
from .relay import Relay
from .report import progress
from .stack import embedded_clickhouse

QUERY_TIMEOUT = 20
DAYS = 30
#: A family, the rollup that is dropped, and the raw table with its time column.
SCHEMAS = {"tenant_events": ("daily_counts", "events", "ts"), "vitals_wide": ("daily", "page_views", "timestamp")}


@dataclass
class Episode:
    name: str
    #: Queries may fail.
    outage: bool
    #: Old rows change, so that there is no one right answer.
    changes_rows: bool
    start: float
    end: float = math.inf

    def touches(self, start: float, end: float) -> bool:
        return self.start <= end and start <= self.end + FRESH_SECONDS


class World:
    """ClickHouse, its data, and two data sources that reach it through a relay."""

    def __init__(self, folder: Path, grafana: Grafana, rows: int, running: ExitStack) -> None:
        self.folder, self.grafana, self.random = folder, grafana, random.Random(1)
        self.server_scope = running.enter_context(ExitStack())
        self.clickhouse, self.server = self.server_scope.enter_context(embedded_clickhouse(folder))
        self.port = self.clickhouse.address.port or 0
        self.relay = Relay(self.port)
        running.callback(self.relay.shutdown)
        self.families = [Family(self.clickhouse, name, rows, DAYS) for name in SCHEMAS]
        #: Before this time, rows change only in an episode.
        self.settled_until = min(family.fill() for family in self.families)
        self.connection = {"port": self.relay.server_address[1], "queryTimeout": QUERY_TIMEOUT, "cacheMegabytes": 8}
        self.steady = grafana.add_source(self.clickhouse, **self.connection)
        self.changing = grafana.add_source(self.clickhouse, **self.connection)
        self.oracle = grafana.add_source(self.clickhouse, accelerationMode="off")
        self.episodes: list[Episode] = []

    @contextmanager
    def episode(self, name: str, outage: bool = False, changes_rows: bool = False) -> Iterator[None]:
        progress(name)
        episode = Episode(name, outage, changes_rows, time.time())
        self.episodes.append(episode)
        yield
        episode.end = time.time()

    def insert_new_rows(self, stop: Event) -> None:
        while not stop.wait(2):
            for family in self.families:
                # These fail while the server is away, and may then reach only some rollups.
                with suppress(Failure, OSError, HTTPException):
                    family.insert(int(time.time()), 1, 50)

    def disturb(self, stop: Event, gap: float) -> None:
        faults: list[Callable[[], None]] = [self.restart, self.cut_replies, self.replace_rollup, self.change_settings]
        turns = cycle([self.late_rows, *faults, self.pause, self.delete_rows, self.late_rows, self.hang])
        while not stop.wait(gap):
            next(turns)()

    def some_old_hour(self) -> int:
        return self.settled_until - self.random.randrange(seconds("2h"), DAYS * seconds("1d"))

    def late_rows(self) -> None:
        with self.episode("late rows", changes_rows=True):
            for family in self.families:
                family.insert(self.some_old_hour(), seconds("1h"), 500)

    def delete_rows(self) -> None:
        family, start = self.random.choice(self.families), self.some_old_hour()
        _, table, column = SCHEMAS[family.name]
        with self.episode("rows deleted from raw alone", changes_rows=True):
            hour = f"{column} BETWEEN toDateTime({start}) AND toDateTime({start + seconds('1h')})"
            family.run(f"ALTER TABLE {table} DELETE WHERE {hour}", mutations_sync=1)

    def restart(self) -> None:
        with self.episode("ClickHouse restarted", outage=True):
            self.server_scope.close()
            _, self.server = self.server_scope.enter_context(embedded_clickhouse(self.folder, self.port))

    def pause(self, name: str = "ClickHouse paused", length: float = 3) -> None:
        with self.episode(name, outage=length > QUERY_TIMEOUT):
            os.kill(self.server.pid, signal.SIGSTOP)
            time.sleep(length)
            os.kill(self.server.pid, signal.SIGCONT)

    def hang(self) -> None:
        self.pause("ClickHouse paused past the timeout", QUERY_TIMEOUT + 2)

    def cut_replies(self) -> None:
        with self.episode("replies cut", outage=True):
            self.relay.cut_share = 0.3
            time.sleep(3)
            self.relay.cut_share = 0

    def replace_rollup(self) -> None:
        family = self.random.choice(self.families)
        rollup = SCHEMAS[family.name][0]
        table, view = (sql for sql in family.statements("rollups.sql") if re.search(rf"(TABLE|TO) {rollup} ", sql))
        with self.episode("a rollup dropped, created empty and filled"):
            family.run(f"DROP VIEW {rollup}_view")
            family.run(f"DROP TABLE {rollup}")
            time.sleep(self.random.choice([0, 1]))
            family.run(table)
            family.run(view)
            time.sleep(3)
            family.run(f"INSERT INTO {rollup} {view.partition(' AS')[2]}")

    def change_settings(self) -> None:
        # Any change makes a new engine. A new size of its cache or pool would show as growth in memory, or hide it.
        changes = {"rowLimit": 1_000_000 + len(self.episodes)}
        with self.episode("settings changed"):
            settings = source_settings(self.clickhouse, **self.connection | changes)
            self.grafana.call("PUT", f"/api/datasources/uid/{self.changing.uid}", settings)
