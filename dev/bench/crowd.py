"""Whether thousands of other tables and views slow a query: two servers with the same data, asked in turn."""

import argparse
import time
from contextlib import ExitStack
from functools import partial
from pathlib import Path

from .clients import ClickHouse, Source
from .data import Family
from .panels import FRESH_SECONDS, Panel, Range, seconds
from .queries import PANELS
from .report import Report, ms, progress
from .session import interleaved
from .stack import embedded_clickhouse, plugin_host

TABLES_A_VIEW = 10
#: Two servers that are alike differ by about this much.
ALLOWED_FACTOR, ALLOWED_SECONDS = 1.15, 0.002


def add_tables(clickhouse: ClickHouse, database: str, tables: int) -> None:
    """In the queried table's own database. Each view makes a rollup of one table."""
    for number in range(tables):
        name = f"{database}.other_{number}"
        clickhouse.run(
            f"CREATE TABLE {name} (ts DateTime, site String, n UInt64) ENGINE = SummingMergeTree ORDER BY (site, ts)"
        )
        if number % TABLES_A_VIEW == 1:
            clickhouse.run(f"""
                CREATE MATERIALIZED VIEW {name}_view TO {name} AS
                SELECT toStartOfHour(ts) AS ts, site, sum(n) AS n
                FROM {database}.other_{number - 1} GROUP BY ts, site""")


def crowded_server(options: argparse.Namespace, folder: Path, report: Report) -> None:
    progress(f"Creating {options.tables:,} tables")
    with ExitStack() as running:
        grafana, _ = running.enter_context(plugin_host(options.host, options.plugin))
        sides: list[tuple[Source, Panel, Range]] = []
        for tables in (options.tables, 0):
            clickhouse, _ = running.enter_context(embedded_clickhouse(folder / f"with-{tables}"))
            family = Family(clickhouse, "vitals_wide", options.rows, days=30)
            span, panel = Range.last(seconds("28d"), family.fill()), PANELS[family.name][0].within(family.database)
            add_tables(clickhouse, family.database, tables)
            sides.append((grafana.add_source(clickhouse), panel, span))

        def ask(source: Source, panel: Panel, span: Range, idle: float) -> float:
            time.sleep(idle)
            # After a pause, `always` would wait for the whole catalog, which no panel does by default.
            return source.ask(panel, span, acceleration="auto" if idle else "always", cache=False).seconds

        name = f"beside {options.tables:,} tables and {options.tables // TABLES_A_VIEW:,} views"
        first, first_alone = (source.ask(panel, span).seconds for source, panel, span in sides)
        report.add(f"the first query {name}, once", f"{ms(first)} against {ms(first_alone)} without")
        for source, panel, span in sides:
            source.prove([panel], span)
        # After a pause, the plugin must look for changes before it answers.
        for what, repeats, idle in (("a query", 100, 0), ("a query after a pause", 7, FRESH_SECONDS)):
            crowded, alone = interleaved(repeats, *(partial(ask, *side, idle) for side in sides))
            met = crowded <= ALLOWED_FACTOR * alone + ALLOWED_SECONDS
            report.add(f"{what} {name}", f"{ms(crowded)} against {ms(alone)} without", "no slower", met)
