"""The embedded engine, and a pool of its sessions that are already set up for the requests that recur."""

import re
import tempfile
import threading
from collections.abc import Iterable, Iterator
from contextlib import contextmanager
from dataclasses import dataclass
from pathlib import Path
from xml.etree import ElementTree

from chdb import _chdb

import identity
from errors import SYNTAX_ERROR, ServerError
from request import Context, Request
from statement import quote

MAX_IDLE_SESSIONS = 64
#: The engine starts with the defaults of clickhouse-local; these are a server's.
SERVER_DEFAULTS = {"allow_introspection_functions": "0", "implicit_select": "0", "storage_file_read_method": "pread"}


@dataclass
class Outcome:
    #: What the statement did not write to the pipe.
    output: bytes
    summary: dict[str, str]


class Session:
    def __init__(self, address: str) -> None:
        self.connection = _chdb.connect(address)
        self.context: Context | None = None
        self.changed_settings: set[str] = set()
        self.tables: list[str] = []

    def run(self, sql: str | bytes, output_format: str = "TabSeparated", **options: object) -> Outcome:
        try:
            result = self.connection.query(sql, output_format, **options)
        except RuntimeError as error:
            raise ServerError(str(error)) from None
        except UnicodeDecodeError as error:
            raise ServerError(error.object.decode(errors="replace")) from None
        counters = {
            "read_rows": "storage_rows_read",
            "read_bytes": "storage_bytes_read",
            "written_rows": "rows_written",
            "written_bytes": "bytes_written",
            "result_rows": "rows_read",
        }
        summary = {name: str(getattr(result, method)()) for name, method in counters.items() if hasattr(result, method)}
        return Outcome(result.bytes(), summary | {"elapsed_ns": str(int(result.elapsed() * 1e9))})

    def set(self, settings: Iterable[tuple[str, str]]) -> None:
        if changes := ", ".join(f"{identifier(name)} = {quote(value)}" for name, value in settings):
            self.run(f"SET {changes}".encode(errors="surrogateescape"))

    def enter(self, context: Context) -> None:
        if context == self.context:
            return
        self.context = None
        if self.changed_settings:
            self.run("SET " + ", ".join(f"{identifier(name)} = DEFAULT" for name in self.changed_settings))
            self.changed_settings.clear()
        while self.tables:
            self.run(f"DROP TEMPORARY TABLE {identifier(self.tables.pop())}")
        self.run(f"USE {identifier(context.database)}")
        for name, structure in context.tables:
            self.run(f"CREATE TEMPORARY TABLE {identifier(name)} ({structure}) ENGINE = Memory")
            self.tables.append(name)
        # The profile goes first, so that the engine refuses what a read-only user may not change.
        for settings in (context.profile, context.settings):
            self.set(settings)
            self.changed_settings.update(name for name, _ in settings)
        self.context = context


class Engine:
    def __init__(self, folder: Path, users: Path, port: int) -> None:
        folder.mkdir(parents=True, exist_ok=True)
        self.address = f"{folder}?config-file={write_config(folder, users, port)}"
        self.admin = Session(self.address)
        self.version, self.timezone = self.admin.run("SELECT version(), timezone()").output.decode().split()
        settings = self.admin.run("SELECT name, value FROM system.settings").output.decode()
        self.defaults = dict(line.split("\t") for line in settings.splitlines())
        self.server_defaults = [(name, value) for name, value in SERVER_DEFAULTS.items() if name in self.defaults]
        self.admin.set(self.server_defaults)
        # 24.8 has one session a process, and so no query log, KILL QUERY or concurrency.
        self.concurrent = self.is_at_least(25, 8)
        self.lock = threading.Lock()
        self.idle: list[Session] = []
        if self.concurrent:
            for sql in ("SYSTEM FLUSH LOGS", *identity.VIEWS):
                self.admin.run(sql)

    def is_at_least(self, *version: int) -> bool:
        return tuple(map(int, self.version.split("."))) >= version

    @contextmanager
    def session(self, context: Context) -> Iterator[Session]:
        if not self.concurrent:
            with self.lock:
                self.admin.enter(context)
                yield self.admin
            return
        with self.lock:
            session = next((each for each in reversed(self.idle) if each.context == context), None)
            if session:
                self.idle.remove(session)
        if session is None:
            session = Session(self.address)
            session.set(self.server_defaults)
            session.enter(context)
        try:
            yield session
        finally:
            with self.lock:
                self.idle.append(session)
                evicted = self.idle.pop(0) if len(self.idle) > MAX_IDLE_SESSIONS else None
            if evicted:
                evicted.connection.close()

    def execute(self, request: Request, pipe: int) -> Outcome:
        """Runs a request. A SELECT writes its result to `pipe` as it goes, so that memory stays flat."""
        statement = request.statement
        with self.session(request.context) as session:
            for name, (data_format, data) in request.external_data.items():
                session.run(f"TRUNCATE TEMPORARY TABLE {identifier(name)}")
                with data_file(data) as clause:
                    session.run(f"INSERT INTO {identifier(name)}{clause}FORMAT {data_format}")
            if statement.data is not None:
                with data_file(statement.data) as clause:
                    return self.send(session, request, statement.with_file_clause(clause))
            if statement.is_select:
                try:
                    return self.send(session, request, statement.with_file_clause(outfile(pipe)))
                except ServerError as error:
                    # A syntax error should quote the sender's own text, so that is sent next.
                    if error.code != SYNTAX_ERROR:
                        raise
                    return self.send(session, request, statement.text, identified=False)
            try:
                return self.send(session, request, statement.text)
            except ServerError as error:
                # 24.8 does drop a table with SYNC, but has no task that deletes its files, and says so.
                if self.concurrent or "Did not finish dropping the table" not in error.text:
                    raise
                return Outcome(b"", {})

    def send(self, session: Session, request: Request, sql: bytes, identified: bool = True) -> Outcome:
        if not self.concurrent:
            # Parameters stay in the one session, where a forgotten one would go unnoticed.
            for name in re.findall(r"\{\s*(\w+)\s*:", request.statement.masked.decode(errors="replace")):
                if request.statement.is_select and name not in request.parameters:
                    raise ServerError.of(456, "UNKNOWN_QUERY_PARAMETER", f"Substitution `{name}` is not set")
            session.set((f"param_{name}", value) for name, value in request.parameters.items())
            return session.run(sql, request.format)
        if identified:
            sql = identity.comment(request) + identity.redirect(sql, request.statement.starts_with(b"KILL"))
        return session.run(sql, request.format, params=request.parameters)

    def cancel(self, query_id: str) -> None:
        if self.concurrent:
            self.admin.run(f"KILL QUERY WHERE {identity.column('query_id')} = {quote(query_id)} ASYNC")


def identifier(name: str) -> str:
    return "`" + name.replace("\\", "\\\\").replace("`", "\\`") + "`"


def outfile(pipe: int) -> str:
    return f" INTO OUTFILE '/dev/fd/{pipe}' APPEND "


@contextmanager
def data_file(data: bytes) -> Iterator[str]:
    with tempfile.NamedTemporaryFile() as file:
        file.write(data)
        file.flush()
        yield f" FROM INFILE {quote(file.name)} "


def write_config(folder: Path, users: Path, port: int) -> Path:
    config = ElementTree.parse(Path(__file__).with_name("config.xml"))
    root = config.getroot()
    # A replica at the engine's own `tcp_port` is read in process.
    for replica_port in (*root.iterfind(".//replica/port"), ElementTree.SubElement(root, "tcp_port")):
        replica_port.attrib.clear()
        replica_port.text = str(port)
    ElementTree.SubElement(root, "users_config").text = str(users)
    root.append(ElementTree.fromstring("<query_log><database>system</database><table>engine_log</table></query_log>"))
    path = folder / "engine.xml"
    config.write(path)
    return path
