"""Times the plugin through Grafana's HTTP routes, and prints a Markdown table of targets and results.

With CLICKHOUSE_URL (and CLICKHOUSE_USER, CLICKHOUSE_PASSWORD) it uses that server, and creates databases named bench_*
there. With GRAFANA_URL (and GRAFANA_TOKEN) it also uses that Grafana, and the data source that --datasource names.
"""

import argparse
import os
import sys
from contextlib import ExitStack
from pathlib import Path

from . import calls, dashboard, footprint, worst
from .clients import BROWSER_CONNECTIONS, Browser, ClickHouse, Grafana, Source
from .command import parser_for, run
from .queries import PANELS
from .report import progress
from .session import Session
from .stack import embedded_clickhouse, plugin_host


def data(session: Session) -> None:
    progress(f"Loaded {session.vitals.database} and {session.tenth_of_vitals.database}")
    for family in session.options.families:
        worst.cases_of(session, family)


SECTIONS = {
    "data": data,
    "dashboard": dashboard.variants,
    "viewers": dashboard.viewers,
    "scale": dashboard.scale,
    "worst": worst.worst,
    "footprint": footprint.footprint,
    "variables": calls.variables,
    "alerts": calls.alerts,
    "editor": calls.editor,
    "start": calls.start,
    "proof": dashboard.proof,
}
NEED_ROLLHOUSE = {"viewers", "editor", "start", "proof"}
NEED_OWN_HOST = {"footprint", "start", "proof"}


def read_options() -> argparse.Namespace:
    parser = parser_for("make bench", __doc__)
    families = ["vitals", *PANELS]
    parser.add_argument("sections", nargs="*", metavar="SECTION", help=f"some of {', '.join(SECTIONS)} (default: all)")
    parser.add_argument("--cli", type=Path, required=True, help="the rollhouse command, which makes up the web vitals")
    parser.add_argument("--data", type=Path, default=".build/bench", help="ClickHouse's folder, kept between runs")
    parser.add_argument("--official", type=Path, help="the official plugin's backend, to compare footprints with")
    parser.add_argument("--datasource", default="rollhouse", metavar="UID", help="the data source at GRAFANA_URL")
    parser.add_argument("--rows", type=int, default=100_000_000, help="web-vitals rows in 30 days")
    parser.add_argument("--family-rows", type=int, default=10_000_000, help="each other family's rows in 91 days")
    parser.add_argument("--table-rows", type=int, default=1_000_000, help="rows of the large table")
    parser.add_argument("--families", nargs="+", choices=families, default=families, help="where to look for the worst")
    parser.add_argument("--range", default="28d", help="the dashboard's range")
    parser.add_argument("--repeats", type=int, default=5, help="quick measures take three times as many samples")
    parser.add_argument("--refresh-seconds", type=float, default=30, help="the wait between two refreshes")
    parser.add_argument("--connections", type=int, default=BROWSER_CONNECTIONS, help="each browser's")
    parser.add_argument("--verbose", "-v", action="store_true", help="print each panel's time and tables")
    options = parser.parse_args()
    if unknown := set(options.sections) - set(SECTIONS):
        parser.error(f"there is no section {', '.join(unknown)}")
    if os.getenv("GRAFANA_URL") and not os.getenv("CLICKHOUSE_URL"):
        parser.error("with GRAFANA_URL, set CLICKHOUSE_URL to the server that the data source reads")
    return options


def main() -> int:
    options = read_options()
    with ExitStack() as running:
        if url := os.getenv("CLICKHOUSE_URL"):
            clickhouse = ClickHouse(url)
        else:
            clickhouse, _ = running.enter_context(embedded_clickhouse(options.data))
        if url := os.getenv("GRAFANA_URL"):
            source, skipped = Source(Grafana(url, os.getenv("GRAFANA_TOKEN")), options.datasource), NEED_OWN_HOST
        else:
            grafana, _ = running.enter_context(plugin_host(options.host, options.plugin))
            source, skipped = grafana.add_source(clickhouse), set()
        session = Session(options, clickhouse, source.identified(), Browser(options.connections))
        if not session.source.is_rollhouse:
            skipped = skipped | NEED_ROLLHOUSE
        print(f"ClickHouse {clickhouse.value('SELECT version()')}, {os.cpu_count()} cores, {options.rows:,} rows")
        running.callback(session.report.print)
        for name in options.sections or SECTIONS:
            progress(f"Section {name}{': not possible with this data source' * (name in skipped)}")
            if name not in skipped:
                SECTIONS[name](session)
    return 0


sys.exit(run(main))
