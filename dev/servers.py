"""Runs a command with the embedded ClickHouse and the plugin host started on free ports, and then stops them.

The command finds them in CLICKHOUSE_URL and GRAFANA_URL. A server whose variable is already set is not started.
"""

import argparse
import os
import signal
import subprocess
import sys
import tempfile
from collections.abc import Iterator, Sequence
from contextlib import ExitStack, contextmanager, suppress
from pathlib import Path
from typing import Any
from urllib.parse import urlsplit

ROOT = Path(__file__).resolve().parent.parent
#: The default database of the provisioned data source.
DATABASE = "rum"
STOP_SECONDS = 5


def add_options(parser: argparse.ArgumentParser) -> None:
    parser.add_argument("--host", default=ROOT / ".build/grafana", help="the built plugin host")
    parser.add_argument("--plugin", default=ROOT / "target/debug/gpx_rollhouse", help="a plugin folder or binary")
    parser.add_argument("--data", help="ClickHouse's data folder (default: a temporary one)")
    parser.add_argument("--timezone", default="UTC", help="ClickHouse's time zone")
    parser.add_argument("--clickhouse-port", type=int, default=0)
    parser.add_argument("--grafana-port", type=int, default=0)


@contextmanager
def process(command: Sequence[object], **options: Any) -> Iterator["subprocess.Popen[str]"]:
    """A child in a group of its own: Ctrl-C reaches only this program, which stops each group in turn."""
    child = subprocess.Popen(
        list(map(str, command)), stdin=subprocess.DEVNULL, text=True, start_new_session=True, **options
    )
    try:
        yield child
    finally:
        with suppress(ProcessLookupError, subprocess.TimeoutExpired):
            os.killpg(child.pid, signal.SIGTERM)
            child.wait(STOP_SECONDS)
        with suppress(ProcessLookupError, PermissionError):
            os.killpg(child.pid, signal.SIGKILL)
        child.wait()


@contextmanager
def server(name: str, command: Sequence[object], **options: Any) -> Iterator[str]:
    """A server's URL, which ends the line that it prints when it is ready."""
    with process(command, stdout=subprocess.PIPE, cwd=ROOT, **options) as child:
        assert child.stdout
        ready = child.stdout.readline().split()
        if not ready:
            sys.exit(f"{name} did not start.")
        yield ready[-1]


@contextmanager
def servers(options: argparse.Namespace) -> Iterator[dict[str, str]]:
    """Yields the environment for their clients. ClickHouse runs on this Python, which must have the engine."""
    for stop in (signal.SIGINT, signal.SIGTERM, signal.SIGHUP):
        signal.signal(stop, exit_once)
    env = dict(os.environ)
    with ExitStack() as running:
        if not env.get("CLICKHOUSE_URL"):
            data = options.data or running.enter_context(tempfile.TemporaryDirectory(prefix="rollhouse-"))
            command = [sys.executable, "dev/clickhouse", "--port", options.clickhouse_port]
            command += ["--data", Path(data).resolve(), "--timezone", options.timezone]
            env["CLICKHOUSE_URL"] = running.enter_context(server("ClickHouse", command))
        if not env.get("GRAFANA_URL"):
            clickhouse = urlsplit(env["CLICKHOUSE_URL"])
            provisioning = {
                "CLICKHOUSE_HOST": clickhouse.hostname,
                "CLICKHOUSE_PORT": str(clickhouse.port),
                "CLICKHOUSE_USER": "default",
                "CLICKHOUSE_DATABASE": DATABASE,
            }
            command = [Path(options.host).resolve(), "-port", options.grafana_port]
            command += ["-plugin", Path(options.plugin).resolve(), "-static", ".build/preview"]
            env["GRAFANA_URL"] = running.enter_context(server("The plugin host", command, env=provisioning | env))
        yield env


def exit_once(number: int, _frame: object) -> None:
    """A second signal must not cut the clean-up short."""
    for stop in (signal.SIGINT, signal.SIGTERM, signal.SIGHUP):
        signal.signal(stop, signal.SIG_IGN)
    sys.exit(128 + number)


def main() -> int:
    parser = argparse.ArgumentParser(description=__doc__)
    add_options(parser)
    parser.add_argument("program")
    parser.add_argument("arguments", nargs=argparse.REMAINDER)
    options = parser.parse_args()
    with servers(options) as env, process([options.program, *options.arguments], env=env) as command:
        return command.wait()


if __name__ == "__main__":
    sys.exit(main())
