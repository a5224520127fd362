"""Serves ClickHouse's embedded engine over ClickHouse's HTTP interface, on loopback, for tests and demos."""

import argparse
import os
import signal
import threading
import time
from pathlib import Path

from engine import Engine
from request import read_users
from server import Handler, Server


def main() -> None:
    parser = argparse.ArgumentParser(prog="dev/clickhouse", description=__doc__)
    parser.add_argument("--port", type=int, default=8123, help="0 takes a free one")
    parser.add_argument("--data", type=Path, required=True, help="the data folder, kept across restarts")
    parser.add_argument("--timezone", default="UTC", help="the server's time zone")
    parser.add_argument("--users", type=Path, default=Path(__file__).with_name("users.xml"))
    options = parser.parse_args()

    os.environ["TZ"] = options.timezone
    time.tzset()
    # The engine installs handlers of its own; blocked signals reach only `sigwait`.
    stop_signals = {signal.SIGINT, signal.SIGTERM}
    signal.pthread_sigmask(signal.SIG_BLOCK, {*stop_signals, signal.SIGPIPE})

    server = Server(("127.0.0.1", options.port), Handler)
    server.users = read_users(options.users)
    server.engine = Engine(options.data.resolve(), options.users.resolve(), server.server_port)
    threading.Thread(target=server.serve_forever, daemon=True).start()
    print(f"ClickHouse {server.engine.version} at http://127.0.0.1:{server.server_port}", flush=True)

    signal.sigwait(stop_signals)
    # Every acknowledged write is on disk, and closing the engine would wait for running queries.
    os._exit(0)


main()
