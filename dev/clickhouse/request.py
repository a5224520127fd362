"""Reads an HTTP request the way ClickHouse does: who asks, what to run, and with which settings and data."""

import base64
import gzip
import re
import struct
import uuid
from dataclasses import dataclass
from email.message import Message
from pathlib import Path
from urllib.parse import parse_qsl
from xml.etree import ElementTree

import lz4.block

from errors import ServerError
from statement import Statement

#: The default of `http_max_field_value_size`.
MAX_FIELD_SIZE = 128 * 1024
NOT_SETTINGS = {
    *("query", "query_id", "database", "default_format", "user", "password", "quota_key"),
    *("decompress", "wait_end_of_query", "buffer_size", "stacktrace"),
}


@dataclass(frozen=True)
class User:
    name: str
    password: str
    profile: tuple[tuple[str, str], ...]


@dataclass(frozen=True)
class Context:
    """What an engine session must have been set up with to run a request."""

    database: str = "default"
    profile: tuple[tuple[str, str], ...] = ()
    settings: tuple[tuple[str, str], ...] = ()
    #: The name and structure of each external table.
    tables: tuple[tuple[str, str], ...] = ()


@dataclass
class Request:
    statement: Statement
    context: Context
    query_id: str
    user: str
    user_agent: str
    format: str
    parameters: dict[str, str]
    #: The format and bytes of each external table, by name.
    external_data: dict[str, tuple[str, bytes]]
    wait_for_end: bool

    def setting(self, name: str) -> str | None:
        return dict(self.context.profile + self.context.settings).get(name)


def read_users(path: Path) -> dict[str, User]:
    root = ElementTree.parse(path)
    return {
        user.tag: User(
            user.tag,
            user.findtext("password", ""),
            tuple((each.tag, each.text or "") for each in root.iterfind(f"profiles/{user.findtext('profile')}/*")),
        )
        for user in root.iterfind("users/*")
    }


def authenticate(users: dict[str, User], headers: Message, fields: dict[str, str]) -> User:
    name = headers.get("X-ClickHouse-User", fields.get("user", "default"))
    password = headers.get("X-ClickHouse-Key", fields.get("password", ""))
    if authorization := headers.get("Authorization"):
        scheme, _, credentials = authorization.partition(" ")
        if "X-ClickHouse-User" in headers or "X-ClickHouse-Key" in headers:
            raise authentication_failed(
                "Invalid authentication: it is not allowed to use X-ClickHouse HTTP headers"
                " and Authorization HTTP header simultaneously"
            )
        if scheme.lower() != "basic":
            raise authentication_failed(
                f"Invalid authentication: '{scheme}' HTTP Authorization scheme is not supported"
            )
        name, _, password = base64.b64decode(credentials).decode().partition(":")
    user = users.get(name or "default")
    if user is None or user.password != password:
        raise authentication_failed(
            f"{name}: Authentication failed: password is incorrect, or there is no user with such name"
        )
    return user


def authentication_failed(message: str) -> ServerError:
    return ServerError.of(516, "AUTHENTICATION_FAILED", message)


def decompress_blocks(body: bytes) -> bytes:
    """Each block is a 16-byte checksum, a method, its size from the method on, its plain size, and LZ4 data."""
    blocks, at = [], 0
    while at < len(body):
        _, size, plain_size = struct.unpack_from("<BII", body, at + 16)
        blocks.append(lz4.block.decompress(body[at + 25 : at + 16 + size], plain_size))
        at += 16 + size
    return b"".join(blocks)


def read_form(body: bytes, boundary: str) -> tuple[dict[str, str], dict[str, bytes]]:
    """The fields and the files of a multipart body."""
    fields, files = {}, {}
    for part in (b"\r\n" + body).split(b"\r\n--" + boundary.encode())[1:-1]:
        head, _, content = part.partition(b"\r\n\r\n")
        disposition = dict(re.findall(r'(\w+)="([^"]*)"', head.decode()))
        if "filename" in disposition:
            files[disposition["name"]] = content
        else:
            fields[disposition["name"]] = content.decode(errors="surrogateescape")
    return fields, files


def read_request(users: dict[str, User], method: str, query_string: str, headers: Message, body: bytes) -> Request:
    fields = dict(parse_qsl(query_string, keep_blank_values=True, errors="surrogateescape"))
    user = authenticate(users, headers, fields)
    files: dict[str, bytes] = {}
    if headers.get("Content-Encoding") == "gzip":
        body = gzip.decompress(body)
    if headers.get_content_type() == "multipart/form-data":
        form, files = read_form(body, headers.get_boundary(""))
        fields, body = fields | form, b""
    elif fields.get("decompress") == "1":
        body = decompress_blocks(body)

    if any(len(value) > MAX_FIELD_SIZE for value in fields.values()):
        raise ServerError.of(1000, "POCO_EXCEPTION", "HTML Form Exception: Field value too long")
    tables = tuple((name, fields.pop(f"{name}_structure", "")) for name in files)
    external_data = {name: (fields.pop(f"{name}_format", "TabSeparated"), data) for name, data in files.items()}
    parameters = {name.removeprefix("param_"): fields.pop(name) for name in list(fields) if name.startswith("param_")}
    settings = {name: value for name, value in fields.items() if name not in NOT_SETTINGS}
    if method == "GET" and "readonly" not in dict(user.profile) and settings.get("readonly", "0") == "0":
        settings["readonly"] = "2"

    in_url = fields.get("query", "").encode(errors="surrogateescape")
    statement = Statement.parse(in_url + b"\n" + body if in_url else body)
    database = headers.get("X-ClickHouse-Database") or fields.get("database") or "default"
    return Request(
        statement=statement,
        context=Context(database, user.profile, tuple(sorted(settings.items())), tables),
        query_id=fields.get("query_id") or headers.get("X-ClickHouse-Query-Id") or str(uuid.uuid4()),
        user=user.name,
        user_agent=headers.get("User-Agent", ""),
        format=statement.format or headers.get("X-ClickHouse-Format") or fields.get("default_format", "TabSeparated"),
        parameters=parameters,
        external_data=external_data,
        wait_for_end=fields.get("wait_end_of_query") == "1",
    )
