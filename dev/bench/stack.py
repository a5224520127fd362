"""The stand-in servers as processes that can be watched, paused and started again."""

import os
import re
import subprocess
import sys
from collections.abc import Iterator, Sequence
from contextlib import contextmanager
from dataclasses import dataclass
from pathlib import Path

from servers import ROOT, process

from .answers import Failure
from .clients import ClickHouse, Grafana


@dataclass
class Process:
    """Read from /proc, so on Linux only."""

    pid: int

    def cpu_seconds(self) -> float:
        user, system = Path(f"/proc/{self.pid}/stat").read_text().rpartition(")")[2].split()[11:13]
        return (int(user) + int(system)) / os.sysconf("SC_CLK_TCK")

    def megabytes(self, peak: bool = False) -> float:
        status = Path(f"/proc/{self.pid}/status").read_text()
        return int(re.findall(rf"{'VmHWM' if peak else 'VmRSS'}:\s*(\d+)", status)[0]) / 1024

    def shared_libraries(self) -> set[str]:
        return set(re.findall(r"/\S+\.so[.\d]*$", Path(f"/proc/{self.pid}/maps").read_text(), re.MULTILINE))

    def child(self) -> "Process":
        threads = Path(f"/proc/{self.pid}/task").glob("*/children")
        (pid,) = (pid for children in threads for pid in children.read_text().split())
        return Process(int(pid))


@contextmanager
def listening(command: Sequence[object]) -> Iterator[tuple[str, Process]]:
    with process(command, stdout=subprocess.PIPE, cwd=ROOT) as child:
        if not child.stdout or not (ready := child.stdout.readline()):
            raise Failure(f"{' '.join(map(str, command))} did not start")
        yield ready.split()[-1], Process(child.pid)


@contextmanager
def embedded_clickhouse(data: Path, port: int = 0) -> Iterator[tuple[ClickHouse, Process]]:
    with listening([sys.executable, "dev/clickhouse", "--port", port, "--data", data.resolve()]) as (url, server):
        yield ClickHouse(url), server


@contextmanager
def plugin_host(host: Path, plugin: Path, log_level: str = "warn") -> Iterator[tuple[Grafana, Process]]:
    """Yields the host's routes and the host's process, whose child is the plugin."""
    with listening([host.resolve(), "-port", 0, "-plugin", plugin.resolve(), "-log-level", log_level]) as (url, server):
        yield Grafana(url), server
