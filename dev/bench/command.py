"""What the commands in this folder share."""

import argparse
import signal
from collections.abc import Callable
from pathlib import Path

from servers import ROOT, exit_once

from .answers import Failure


def parser_for(program: str, description: str | None) -> argparse.ArgumentParser:
    parser = argparse.ArgumentParser(program, None, description, formatter_class=argparse.ArgumentDefaultsHelpFormatter)
    parser.add_argument("--host", type=Path, default=ROOT / ".build/grafana", help="the built plugin host")
    parser.add_argument("--plugin", type=Path, required=True, help="a plugin's folder or backend binary")
    return parser


def run(main: Callable[[], int]) -> int | str:
    """The exit status or the message. A signal unwinds `main`, which stops its servers."""
    for stop in (signal.SIGINT, signal.SIGTERM, signal.SIGHUP):
        signal.signal(stop, exit_once)
    try:
        return main()
    except Failure as failure:
        return f"Failed: {failure}"
