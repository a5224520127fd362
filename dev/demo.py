"""Starts both servers with sample web vitals, times some panels beside raw, and serves the preview until Ctrl-C."""

import argparse
import json
import socket
import statistics
import subprocess
import sys
import time
import urllib.error
import urllib.request
from pathlib import Path
from typing import Any

from servers import DATABASE, ROOT, add_options, process, server, servers

Json = dict[str, Any]

DASHBOARD = "web-vitals-overview"
PANELS = ("LCP", "LCP over time", "Slowest routes by ${metric}", "Device tiers")
DAYS = 28
STEP_MS = 86_400_000
RUNS = 5
ROWS_SHOWN = 3


def port_or_any(port: int) -> int:
    with socket.socket() as probe:
        probe.setsockopt(socket.SOL_SOCKET, socket.SO_REUSEADDR, 1)
        try:
            probe.bind(("127.0.0.1", port))
        except OSError:
            return 0
    return port


def variables(dashboard: Json) -> Json:
    """The values that the dashboard opens with."""
    values = {each["name"]: each["current"].get("value") for each in dashboard["templating"]["list"]}
    return {name: {"value": value, "all": value == "$__all"} for name, value in values.items() if value}


def ask(grafana: str, query: Json, until_ms: int) -> tuple[Json, float]:
    """The first frame, and the milliseconds that it took."""
    body = {"from": str(until_ms - DAYS * 86_400_000), "to": str(until_ms), "queries": [query]}
    request = urllib.request.Request(
        f"{grafana}/api/ds/query", json.dumps(body).encode(), {"Content-Type": "application/json"}
    )
    start = time.perf_counter()
    try:
        with urllib.request.build_opener(urllib.request.ProxyHandler({})).open(request) as response:
            frame = json.load(response)["results"][query["refId"]]["frames"][0]
    except urllib.error.HTTPError as error:
        sys.exit(f"A panel failed: {error.read().decode()}")
    return frame, (time.perf_counter() - start) * 1000


def cell(field: Json, value: Any) -> str:
    if field["type"] == "time":
        return time.strftime("%Y-%m-%d", time.gmtime(value / 1000))
    if isinstance(value, int | float):
        return f"{value:,.0f}" if abs(value) >= 100 else f"{value:.3g}"
    return str(value)


def print_rows(frame: Json) -> None:
    columns = [
        [field["name"], *(cell(field, value) for value in values[:ROWS_SHOWN])]
        for field, values in zip(frame["schema"]["fields"], frame["data"]["values"], strict=True)
    ]
    widths = [max(map(len, column)) for column in columns]
    for row in zip(*columns, strict=True):
        print("   ", "  ".join(text.ljust(width) for text, width in zip(row, widths, strict=True)))


def show_panel(grafana: str, title: str, query: Json) -> None:
    now = int(time.time() * 1000)
    # `always` waits for the proof of coverage, which a panel's first load would leave running behind it.
    ask(grafana, query | {"acceleration": "always"}, now)

    def timed(options: Json) -> tuple[Json, float]:
        runs = [ask(grafana, query | options, now) for _ in range(RUNS)]
        return runs[-1][0], statistics.median(elapsed for _, elapsed in runs)

    frame, cold = timed({"cache": False})
    _, cached = timed({})
    _, raw = timed({"acceleration": "off"})
    tables = dict.fromkeys(segment["table"] for segment in frame["schema"]["meta"]["custom"]["segments"])
    print(f"\n{title}: {cold:.0f} ms, {cached:.0f} ms from the cache, {raw:.0f} ms from raw")
    print(f"    read {', '.join(tables)}")
    print_rows(frame)


def show_panels(grafana: str) -> None:
    dashboard = json.loads((ROOT / f"provisioning/dashboards/{DASHBOARD}.json").read_text())
    values = variables(dashboard)
    print(f"\nSome panels over {DAYS} days, with the median of {RUNS} runs:")
    for panel in dashboard["panels"]:
        if panel["title"] in PANELS:
            request = {"datasource": {"uid": "rollhouse"}, "intervalMs": STEP_MS, "variables": values}
            title = panel["title"].replace("${metric}", values["metric"]["value"])
            show_panel(grafana, title, panel["targets"][0] | request)


def main() -> int:
    parser = argparse.ArgumentParser(description=__doc__)
    add_options(parser)
    parser.add_argument("--cli", type=Path, required=True, help="the built rollhouse command")
    parser.add_argument("--rows", default="3000000")
    parser.add_argument("--collector-port", type=int, default=8080)
    parser.set_defaults(clickhouse_port=8123, grafana_port=3000, data=ROOT / ".build/demo")
    options = parser.parse_args()
    options.clickhouse_port = port_or_any(options.clickhouse_port)
    options.grafana_port = port_or_any(options.grafana_port)

    vitals = [options.cli.resolve(), "--database", DATABASE, "vitals"]
    seed = [*vitals, "seed", "--rows", options.rows]
    collect = [*vitals, "collect", "--listen", f"127.0.0.1:{port_or_any(options.collector_port)}"]
    collect += ["--spool", Path(f"{options.data}-spool").resolve()]
    with servers(options) as env:
        for command in ([*vitals, "init"], seed):
            with process(command, env=env) as step:
                if step.wait():
                    return 1
        show_panels(env["GRAFANA_URL"])
        with (
            server("The collector", collect, env=env) as collector,
            process([*seed, "--follow"], env=env, stdout=subprocess.DEVNULL) as visitors,
        ):
            print(f"\nPreview     {env['GRAFANA_URL']}/d/{DASHBOARD}")
            print(f"ClickHouse  {env['CLICKHOUSE_URL']} (database {DATABASE})")
            print(f"Collector   {collector}")
            print("Sample page views keep arriving. Ctrl-C stops everything.", flush=True)
            return visitors.wait()


if __name__ == "__main__":
    sys.exit(main())
