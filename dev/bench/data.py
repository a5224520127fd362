"""Loads the benchmark's data. A database is named after its size, and is loaded once."""

import re
import subprocess
import time
from collections.abc import Iterator
from contextlib import contextmanager
from dataclasses import dataclass
from pathlib import Path

from servers import ROOT, process

from .answers import Failure
from .clients import ClickHouse
from .panels import seconds
from .report import progress

VITALS_DAYS = 30
ROWS_PER_INSERT = 500_000


@dataclass
class Vitals:
    """The product's own web-vitals tables, filled by its own command."""

    clickhouse: ClickHouse
    cli: Path
    rows: int

    @property
    def database(self) -> str:
        return f"bench_vitals_{self.rows}"

    def command(self, *arguments: object) -> list[str]:
        server = ["--url", self.clickhouse.url, "--user", self.clickhouse.user, "--database", self.database]
        return [str(self.cli), *server, "vitals", *map(str, arguments)]

    def seed(self, *arguments: object) -> list[str]:
        return self.command("seed", "--rows", self.rows, "--days", VITALS_DAYS, *arguments)

    def fill(self) -> "Vitals":
        """Adds what is missing up to now."""
        progress(f"Filling {self.database}")
        for command in (self.command("init"), self.seed()):
            subprocess.run(command, check=True, stdout=subprocess.DEVNULL)
        wait_for_merges(self.clickhouse, self.database)
        return self

    @contextmanager
    def rows_arriving(self) -> Iterator[None]:
        with process(self.seed("--follow"), stdout=subprocess.DEVNULL) as feeder:
            yield
            if feeder.poll() is not None:
                raise Failure("Rows stopped arriving")
        # An insert that is under way outlives its client.
        while self.clickhouse.value(
            "SELECT count() FROM system.processes WHERE startsWith(query_id, 'rollhouse-seed')"
        ):
            time.sleep(0.1)


@dataclass
class Family:
    """One of the schemas in tests/integration/families."""

    clickhouse: ClickHouse
    name: str
    rows: int
    days: int

    @property
    def database(self) -> str:
        return f"bench_{self.name}_{self.rows}"

    def statements(self, file: str) -> list[str]:
        script = (ROOT / "tests/integration/families" / self.name / file).read_text()
        # Kept data grows old, and a TTL would eat it.
        return [re.sub(r"\nTTL .*", "", sql).strip() for sql in script.split(";\n") if sql.strip()]

    def run(self, sql: str, **settings: object) -> None:
        self.clickhouse.run(sql, database=self.database, **settings)

    def insert(self, start: int, length: int, rows: int) -> None:
        (sql,) = self.statements("rows.sql")
        self.run(sql, param_start=start, param_seconds=length, param_rows=rows, param_seed=start)

    def fill(self) -> int:
        """Returns the time at which the rows end."""
        if not self.clickhouse.value(f"EXISTS TABLE {self.database}.loaded"):
            progress(f"Filling {self.database}")
            self.clickhouse.run(f"DROP DATABASE IF EXISTS {self.database}")
            self.clickhouse.run(f"CREATE DATABASE {self.database}")
            for sql in self.statements("raw.sql") + self.statements("rollups.sql"):
                self.run(sql)
            inserts, end = -(-self.rows // ROWS_PER_INSERT), int(time.time())
            length = self.days * seconds("1d") // inserts
            for remaining in range(inserts, 0, -1):
                self.insert(end - remaining * length, length, self.rows // inserts)
            wait_for_merges(self.clickhouse, self.database)
            self.run(f"CREATE VIEW loaded AS SELECT {end} AS until")
        return int(self.clickhouse.value(f"SELECT until FROM {self.database}.loaded"))


def fill_table(clickhouse: ClickHouse, rows: int) -> str:
    """A plain table of six columns. Returns its name."""
    clickhouse.run("CREATE DATABASE IF NOT EXISTS bench_tables")
    clickhouse.run(f"""
        CREATE TABLE IF NOT EXISTS bench_tables.rows_{rows} ENGINE = MergeTree ORDER BY ts AS
        SELECT toDateTime(1700000000 + number, 'UTC') AS ts,
            toLowCardinality(concat('host-', toString(number % 50))) AS host,
            concat('/page/', toString(cityHash64(number) % 10000)) AS path, toUInt16(200 + number % 5) AS status,
            cityHash64(number, 1) % 1000000 AS bytes, cityHash64(number, 2) % 100000 / 100 AS duration
        FROM numbers({rows})""")
    return f"bench_tables.rows_{rows}"


def wait_for_merges(clickhouse: ClickHouse, database: str) -> None:
    quiet_polls = 0
    while quiet_polls < 4:
        merging = clickhouse.value(f"SELECT count() FROM system.merges WHERE database = '{database}'")
        quiet_polls = 0 if merging else quiet_polls + 1
        time.sleep(0.25)
