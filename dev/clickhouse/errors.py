"""ClickHouse's exceptions, as its HTTP interface reports them."""

import json
import re
from http import HTTPStatus

SYNTAX_ERROR = 62

CODES_BY_STATUS = {
    HTTPStatus.BAD_REQUEST: (6, 25, 26, 27, 36, 38, 41, 43, 53, 62, 72, 117, 167, 168, 223),
    HTTPStatus.UNAUTHORIZED: (194,),
    HTTPStatus.FORBIDDEN: (164, 497, 516),
    HTTPStatus.NOT_FOUND: (46, 47, 50, 56, 60, 63, 73, 78, 81, 115),
    HTTPStatus.REQUEST_TIMEOUT: (159,),
    HTTPStatus.NOT_IMPLEMENTED: (48,),
}


class ServerError(Exception):
    def __init__(self, text: str) -> None:
        # The engine's client sometimes wraps the server's exception in one of its own.
        wrapped = re.fullmatch(r"Code: \d+\. DB::Exception: (Code: .*) \(version [^)]*\)\. \(\w+\)\s*", text, re.DOTALL)
        self.text = wrapped[1] if wrapped else text.strip()
        code = re.match(r"Code: (\d+)", self.text)
        self.code = int(code[1]) if code else 1001
        super().__init__(self.text)

    @classmethod
    def of(cls, code: int, name: str, message: str) -> "ServerError":
        return cls(f"Code: {code}. DB::Exception: {message}. ({name})")

    @property
    def status(self) -> HTTPStatus:
        statuses = (status for status, codes in CODES_BY_STATUS.items() if self.code in codes)
        return next(statuses, HTTPStatus.INTERNAL_SERVER_ERROR)

    def body(self, version: str, output_format: str = "") -> bytes:
        """The message, inside a document of `output_format` if that is a kind of JSON."""
        message = f"{self.text} (version {version} (official build))"
        if output_format.startswith("JSONCompact") and "EachRow" in output_format:
            message = json.dumps([message])
        elif output_format.startswith("JSON") and "EachRow" in output_format:
            message = json.dumps({"exception": message})
        elif output_format.startswith("JSON"):
            message = json.dumps({"meta": [], "data": [], "rows": 0, "exception": message}, indent="\t")
        return f"{message}\n".encode()


def tagged(message: bytes, tag: bytes) -> bytes:
    """How a server from 25.11 on ends a reply that fails after its status was sent."""
    return b"\r\n__exception__\r\n%b\r\n%b%d %b\r\n__exception__\r\n" % (tag, message, len(message), tag)
