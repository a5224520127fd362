"""Carries a request's query id, user and user agent into the query log, the process list and KILL QUERY.

The embedded engine takes none of the three. They travel in a comment, and views put them back in their columns.
"""

import re

from request import Request

COLUMNS = ("query_id", "user", "http_user_agent")
ADDED_TEXT = r"/\\*http [0-9a-f,]*\\*/| INTO OUTFILE \'/dev/fd/\\d+\' APPEND "


def comment(request: Request) -> bytes:
    values = (request.query_id, request.user, request.user_agent)
    return f"/*http {','.join(value.encode().hex() for value in values)}*/".encode()


def column(name: str) -> str:
    return rf"unhex(splitByChar(',', extract(query, '/\\*http ([0-9a-f,]*)'))[{COLUMNS.index(name) + 1}])"


def view(name: str, source: str) -> str:
    restored = ", ".join(f"{column(each)} AS {each}" for each in COLUMNS)
    return f"""
        CREATE OR REPLACE VIEW system.{name} AS
        SELECT * REPLACE (replaceRegexpAll(query, '{ADDED_TEXT}', '') AS query)
        FROM (SELECT * EXCEPT ({", ".join(COLUMNS)}), {restored} FROM system.{source}) WHERE query_id != ''"""


VIEWS = (view("query_log", "engine_log"), view("http_processes", "processes"))


def redirect(sql: bytes, is_kill: bool) -> bytes:
    if is_kill:
        return re.sub(rb"\b(query_id|user)\b(?=\s*(=|IN|LIKE))", lambda name: column(name[1].decode()).encode(), sql)
    return sql.replace(b"system.processes", b"system.http_processes")
