"""ClickHouse and Grafana over HTTP, and a browser's way of loading a dashboard."""

import json
import os
import threading
import time
from base64 import b64encode
from collections.abc import Iterator, Sequence
from concurrent.futures import ThreadPoolExecutor
from contextlib import contextmanager
from dataclasses import dataclass, replace
from http.client import HTTPConnection, HTTPSConnection, RemoteDisconnected
from typing import Any
from urllib.parse import urlencode, urlsplit

from .answers import Answer, Failure, Reply
from .panels import Panel, Range

PLUGIN_ID = "rollhouse-clickhouse-datasource"
#: What a browser opens to one HTTP/1.1 server.
BROWSER_CONNECTIONS = 6


class Endpoint:
    """A server, with one kept connection for each thread."""

    def __init__(self, url: str, headers: dict[str, str], timeout: float = 1800) -> None:
        self.url, self.address, self.headers, self.timeout = url, urlsplit(url), headers, timeout
        self.kept = threading.local()

    def connect(self) -> HTTPConnection:
        kind = HTTPSConnection if self.address.scheme == "https" else HTTPConnection
        return kind(self.address.netloc, timeout=self.timeout)

    def send(self, method: str, path: str, body: bytes | None = None, **headers: str) -> Reply:
        idle: HTTPConnection | None = self.kept.__dict__.pop("connection", None)
        connection = idle or self.connect()
        started = time.perf_counter()
        try:
            connection.request(method, self.address.path.rstrip("/") + path, body, self.headers | headers)
            response = connection.getresponse()
        except (RemoteDisconnected, BrokenPipeError):
            if idle is None:
                raise
            return self.send(method, path, body, **headers)
        content = response.read()
        self.kept.connection = connection
        return Reply(response.status, content, time.perf_counter() - started, response.getheader("Server-Timing", ""))


class ClickHouse(Endpoint):
    def __init__(self, url: str) -> None:
        self.user, self.password = os.getenv("CLICKHOUSE_USER", "default"), os.getenv("CLICKHOUSE_PASSWORD", "")
        super().__init__(url, {"Authorization": "Basic " + b64encode(f"{self.user}:{self.password}".encode()).decode()})

    def run(self, sql: str, **settings: object) -> bytes:
        return self.send("POST", "/?" + urlencode(settings), sql.encode()).checked()

    def rows(self, sql: str) -> list[list[Any]]:
        lines = self.run(sql, default_format="JSONCompactEachRow", output_format_json_quote_64bit_integers=0)
        return [json.loads(line) for line in lines.splitlines()]

    def value(self, sql: str) -> Any:
        return self.rows(sql)[0][0]

    def clock(self) -> int:
        return int(self.value("SELECT toUnixTimestamp64Micro(now64(6))"))

    @contextmanager
    def work(self, purpose: str = "") -> Iterator["Work"]:
        """What the plugin's statements cost while the block ran, from the query log. It is filled in afterwards."""
        work, started = Work(), self.clock()
        yield work
        ended = self.clock()
        self.run("SYSTEM FLUSH LOGS")
        work.statements, work.rows, work.cpu_seconds = self.rows(f"""
            SELECT count(), sum(read_rows),
                sum(ProfileEvents['UserTimeMicroseconds'] + ProfileEvents['SystemTimeMicroseconds']) / 1e6
            FROM system.query_log
            WHERE event_time >= {started // 1_000_000} AND type != 'QueryStart'
                AND toUnixTimestamp64Micro(query_start_time_microseconds) BETWEEN {started} AND {ended}
                AND startsWith(query_id, 'rollhouse-{purpose}') AND NOT startsWith(query_id, 'rollhouse-seed')""")[0]


@dataclass
class Work:
    statements: int = 0
    rows: int = 0
    cpu_seconds: float = 0


class Grafana(Endpoint):
    def __init__(self, url: str, token: str | None = None) -> None:
        authorization = {"Authorization": f"Bearer {token}"} if token else {}
        super().__init__(url, {"Content-Type": "application/json"} | authorization)

    def call(self, method: str, path: str, body: object = None) -> Reply:
        reply = self.send(method, path, None if body is None else json.dumps(body).encode())
        reply.checked()
        return reply

    def add_source(self, clickhouse: ClickHouse, **settings: object) -> "Source":
        created = self.call("POST", "/api/datasources", source_settings(clickhouse, **settings))
        return Source(self, json.loads(created.body)["datasource"]["uid"])


def source_settings(clickhouse: ClickHouse, **settings: object) -> dict[str, object]:
    """Rollhouse and the official plugin both take these."""
    address = clickhouse.address
    connection = {"host": address.hostname, "port": address.port, "protocol": "http", "username": clickhouse.user}
    return {
        "type": PLUGIN_ID,
        "access": "proxy",
        "jsonData": connection | {"secure": address.scheme == "https", "queryTimeout": "300"} | settings,
        "secureJsonData": {"password": clickhouse.password},
    }


@dataclass(frozen=True)
class Source:
    grafana: Grafana
    uid: str
    #: Another plugin has no indicator and no editor's routes, and expects variables to be filled in already.
    is_rollhouse: bool = True

    def identified(self) -> "Source":
        answer = self.ask(Panel("probe", "SELECT 1"), Range.last(60))
        return replace(self, is_rollhouse="accelerated" in answer.indicator)

    def request(self, panel: Panel, span: Range, **options: object) -> bytes:
        query = panel.model(span, self.is_rollhouse) | {"datasource": {"uid": self.uid}} | options
        return json.dumps({"from": str(span.from_ms), "to": str(span.to_ms), "queries": [query]}).encode()

    def post(self, request: bytes, **headers: str) -> Answer:
        return Answer(self.grafana.send("POST", "/api/ds/query", request, **headers))

    def ask(self, panel: Panel, span: Range, **options: object) -> Answer:
        return self.post(self.request(panel, span, **options)).checked(panel.title)

    def resource(self, path: str, body: object = None) -> Reply:
        return self.grafana.call("POST" if body else "GET", f"/api/datasources/uid/{self.uid}/resources/{path}", body)

    def prove(self, panels: Sequence[Panel], span: Range, seconds: float = 180) -> None:
        """Returns once no panel waits for a proof of coverage."""
        deadline = time.monotonic() + seconds
        for panel in panels if self.is_rollhouse else ():
            # This waits for the coarsest rollup's proof, where polling would read raw again and again.
            self.ask(panel, span, acceleration="always", cache=False)
            while self.ask(panel, span, cache=False).awaits_proof:
                if time.monotonic() > deadline:
                    raise Failure(f"{panel.title}: still waiting for a proof after {seconds} s")
                time.sleep(0.25)


@dataclass
class PageLoad:
    seconds: float
    answers: list[Answer]


class Browser:
    """Requests every panel at once, one request a panel, over a few kept connections."""

    def __init__(self, connections: int = BROWSER_CONNECTIONS) -> None:
        self.pool = ThreadPoolExecutor(connections)

    def load(self, source: Source, panels: Sequence[Panel], span: Range, **options: object) -> PageLoad:
        requests = [source.request(panel, span, **options) for panel in panels]
        started = time.perf_counter()
        answers = list(self.pool.map(source.post, requests))
        seconds = time.perf_counter() - started
        return PageLoad(seconds, [answer.checked(panel.title) for panel, answer in zip(panels, answers, strict=True)])
