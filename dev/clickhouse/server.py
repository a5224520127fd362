"""ClickHouse's HTTP interface: routes, headers, streaming and cancellation."""

import json
import os
import secrets
import select
import socket
import time
from collections.abc import Iterator
from concurrent.futures import Future, ThreadPoolExecutor
from contextlib import closing, suppress
from http import HTTPStatus
from http.server import BaseHTTPRequestHandler, ThreadingHTTPServer

from engine import Engine, Outcome
from errors import ServerError, tagged
from request import Request, User, read_request

#: ClickHouse holds back this much of a result, so an early failure still gets its own status.
BUFFER_SIZE = 1 << 20
MAX_CONCURRENT_QUERIES = 256
KILL_EVERY_MS = 100


class Server(ThreadingHTTPServer):
    request_queue_size = 1024
    engine: Engine
    users: dict[str, User]
    workers = ThreadPoolExecutor(MAX_CONCURRENT_QUERIES)


class Handler(BaseHTTPRequestHandler):
    protocol_version = "HTTP/1.1"
    disable_nagle_algorithm = True
    server: Server

    def handle(self) -> None:
        with suppress(ConnectionError):
            super().handle()

    def do_GET(self) -> None:
        path, _, query_string = self.path.partition("?")
        body = self.read_body()
        self.reply_headers: dict[str, str] = {}
        if self.command == "GET" and (path == "/ping" or self.path == "/"):
            self.reply(HTTPStatus.OK, b"Ok.\n")
        elif path != "/":
            self.reply(HTTPStatus.NOT_FOUND, f"There is no handle {path}\n".encode())
        else:
            try:
                request = read_request(self.server.users, self.command, query_string, self.headers, body)
            except ServerError as error:
                self.refuse(error)
            else:
                self.answer(request)

    do_POST = do_GET

    def read_body(self) -> bytes:
        if self.headers.get("Transfer-Encoding") != "chunked":
            return self.read_exactly(int(self.headers.get("Content-Length", 0)))
        chunks: list[bytes] = []
        while not chunks or chunks[-1]:
            size = self.rfile.readline() or self.read_exactly(1)
            chunks.append(self.read_exactly(int(size, 16) + 2)[:-2])
        return b"".join(chunks)

    def read_exactly(self, size: int) -> bytes:
        data = self.rfile.read(size)
        if len(data) < size:
            raise ConnectionAbortedError
        return data

    def answer(self, request: Request) -> None:
        engine = self.server.engine
        tag = secrets.token_hex(8) if engine.is_at_least(25, 11) else None
        self.reply_headers = {
            "X-ClickHouse-Query-Id": request.query_id,
            "X-ClickHouse-Format": request.format,
            "X-ClickHouse-Timezone": request.setting("session_timezone") or engine.timezone,
            **({"X-ClickHouse-Exception-Tag": tag} if tag else {}),
        }
        in_format = "http_write_exception_in_output_format"
        error_format = request.format if (request.setting(in_format) or engine.defaults[in_format]) == "1" else ""
        buffer, streaming = bytearray(), False
        try:
            with closing(Execution(self.server, request, self.connection)) as execution:
                for data in execution:
                    buffer += data
                    if len(buffer) >= BUFFER_SIZE and not request.wait_for_end:
                        if not streaming:
                            self.wfile.write(self.head(HTTPStatus.OK, "Transfer-Encoding: chunked"))
                            streaming = True
                        self.wfile.write(chunk(buffer))
                        buffer.clear()
                outcome = execution.future.result()
        except ServerError as error:
            if not streaming:
                return self.refuse(error, error_format)
            message = error.body(engine.version, error_format)
            # A newer server also leaves the reply unterminated.
            self.wfile.write(chunk(buffer + tagged(message, tag.encode())) if tag else chunk(buffer + message) + END)
            self.close_connection = True
            return
        buffer += outcome.output
        if streaming:
            self.wfile.write(chunk(buffer) + END if buffer else END)
        else:
            self.reply_headers["X-ClickHouse-Summary"] = json.dumps(outcome.summary, separators=(",", ":"))
            self.reply(HTTPStatus.OK, buffer)

    def refuse(self, error: ServerError, output_format: str = "") -> None:
        self.reply_headers["X-ClickHouse-Exception-Code"] = str(error.code)
        self.reply(error.status, error.body(self.server.engine.version, output_format))

    def reply(self, status: HTTPStatus, body: bytes | bytearray) -> None:
        self.wfile.write(self.head(status, f"Content-Length: {len(body)}") + body)

    def head(self, status: HTTPStatus, framing: str) -> bytes:
        headers = "".join(f"{name}: {value}\r\n" for name, value in self.reply_headers.items())
        return f"HTTP/1.1 {status.value} {status.phrase}\r\n{headers}{framing}\r\n\r\n".encode()


END = b"0\r\n\r\n"


def chunk(data: bytes | bytearray) -> bytes:
    return b"".join((b"%x\r\n" % len(data), data, b"\r\n"))


class Execution:
    """A request running on a worker. Iterating yields its output; closing it before the end cancels it."""

    def __init__(self, server: Server, request: Request, client: socket.socket) -> None:
        self.engine, self.request, self.client = server.engine, request, client
        self.pipe, write_end = os.pipe()
        self.finished = False
        self.future: Future[Outcome] = server.workers.submit(self.engine.execute, request, write_end)
        self.future.add_done_callback(lambda _: os.close(write_end))

    def __iter__(self) -> Iterator[bytes]:
        watched = select.poll()
        watched.register(self.pipe, select.POLLIN)
        read_only = self.request.setting("readonly") not in (None, "0")
        if read_only and self.request.setting("cancel_http_readonly_queries_on_client_close") == "1":
            watched.register(self.client, select.POLLIN)
        while not self.finished:
            if self.pipe in dict(watched.poll()):
                yield self.read()
            elif self.client.recv(1, socket.MSG_PEEK):
                watched.unregister(self.client)
            else:
                raise ConnectionAbortedError

    def read(self) -> bytes:
        data = os.read(self.pipe, 1 << 16)
        self.finished = not data
        return data

    def close(self) -> None:
        # The first KILL can come before the engine lists the query, so it is repeated.
        next_kill = 0.0
        while not self.finished:
            if time.monotonic() >= next_kill:
                self.engine.cancel(self.request.query_id)
                next_kill = time.monotonic() + KILL_EVERY_MS / 1000
            output = select.poll()
            output.register(self.pipe, select.POLLIN)
            if output.poll(KILL_EVERY_MS):
                self.read()
        os.close(self.pipe)
