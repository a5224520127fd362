"""The little that the front must know of a statement: its kind, where it ends, and where its data begins."""

import re
from dataclasses import dataclass

from errors import SYNTAX_ERROR, ServerError

# Each alternative begins with a literal, which lets the search skip other text quickly.
QUOTED_OR_COMMENT = re.compile(
    rb"""'(?:[^'\\]+|\\.)*+'|"(?:[^"\\]+|\\.)*+"|`(?:[^`\\]+|\\.)*+`|\$(?<!\w\$)(\w*)\$.*?\$\1\$"""
    rb"|--[^\n]*|#[ !][^\n]*|/\*.*?\*/",
    re.DOTALL,
)
FLAGS = re.IGNORECASE | re.DOTALL
INSERT_TARGET = rb"\s*INSERT\s+INTO\s(?:\([^()]*\)|[^()])*?(?=\b(?:SETTINGS|SELECT|WITH|VALUES|FORMAT)\b)"
INSERT_WITH_DATA = re.compile(
    rb"(?P<target>(?>%b))(?:(?!\bVALUES\b).)*?\bFORMAT\s+(?P<format>\w+)[ \t]*\r?\n?" % INSERT_TARGET, FLAGS
)
FORMAT_CLAUSE = re.compile(rb"\bFORMAT\s+(?!ASC\b|DESC\b)(\w+)(?:\s+SETTINGS\s[^()]*)?$", FLAGS)
LONGEST_INSERT_HEAD = 16384


def mask(sql: bytes) -> bytes:
    """Blanks comments and quoted text, keeping every position."""
    return QUOTED_OR_COMMENT.sub(lambda found: (b" " if found[0][0] in b"-#/" else b"?") * len(found[0]), sql)


def quote(text: str) -> str:
    return "'" + text.replace("\\", "\\\\").replace("'", "\\'") + "'"


@dataclass
class Statement:
    text: bytes
    masked: bytes
    #: Where a clause that names a file to read or write belongs.
    file_clause_at: int
    format: str | None = None
    data: bytes | None = None

    @classmethod
    def parse(cls, sql: bytes) -> "Statement":
        head = mask(sql[:LONGEST_INSERT_HEAD])
        if insert := INSERT_WITH_DATA.match(head):
            end = insert.end("format")
            # The mask may have taken the data's first bytes for a comment.
            data = re.sub(rb"\A[ \t]*\r?\n?", b"", sql[end:])
            return cls(sql[:end], head[:end], insert.end("target"), data=data)

        masked = (head if len(sql) == len(head) else mask(sql)).rstrip(b"; \t\r\n")
        if not masked:
            raise ServerError.of(SYNTAX_ERROR, "SYNTAX_ERROR", "Empty query")
        if b";" in masked:
            raise ServerError.of(SYNTAX_ERROR, "SYNTAX_ERROR", "Syntax error (Multi-statements are not allowed)")
        upper = masked.upper()
        if b"FILE" in upper and re.search(rb"\b(INTO\s+OUTFILE|FROM\s+INFILE)\s*\?", upper):
            raise ServerError.of(358, "INTO_OUTFILE_NOT_ALLOWED", "INTO OUTFILE and FROM INFILE are not allowed")
        if re.match(rb"\s*(SET|USE|CREATE\s+TEMPORARY)\s", masked, FLAGS):
            raise ServerError.of(113, "THERE_IS_NO_SESSION", "There is no session")
        if clause := FORMAT_CLAUSE.search(masked, masked.rfind(b")") + 1):
            return cls(sql[: len(masked)], masked, clause.start(), clause[1].decode())
        return cls(sql[: len(masked)], masked, len(masked))

    def starts_with(self, pattern: bytes) -> bool:
        return re.match(rb"[\s(]*(?:%b)\b" % pattern, self.masked, FLAGS) is not None

    @property
    def is_select(self) -> bool:
        return self.starts_with(b"SELECT|WITH|FROM")

    def with_file_clause(self, clause: str) -> bytes:
        return self.text[: self.file_clause_at] + clause.encode() + self.text[self.file_clause_at :]
