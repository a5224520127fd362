"""What Grafana answered, and whether it agrees with raw."""

import json
import math
import re
import statistics
from dataclasses import dataclass
from functools import cached_property
from typing import Any

#: Columns that come from sketches are named so. The tests hold each value to its sketch's bound; here the typical
#: value must be close, which catches a missing edge or a wrong rollup.
SKETCHED = re.compile(r"\bp\d\d\b|^(Sessions|users)\b")
SKETCH_TOLERANCE = 0.05
ROUNDING = 1e-6


class Failure(Exception):
    """A request failed, or its answer is wrong."""


@dataclass
class Reply:
    status: int
    body: bytes
    seconds: float
    server_timing: str

    def checked(self) -> bytes:
        if self.status != 200:
            raise Failure(f"HTTP {self.status}: {self.body[:600].decode(errors='replace')}")
        return self.body


class Answer:
    """The reply to one query. It is parsed only on demand, after the clock has stopped."""

    def __init__(self, reply: Reply) -> None:
        self.reply, self.seconds = reply, reply.seconds

    @cached_property
    def result(self) -> dict[str, Any]:
        body = json.loads(self.reply.body)
        return dict(body["results"]["A"]) if "results" in body else {"error": body.get("message", "no results")}

    @property
    def error(self) -> str | None:
        return None if self.reply.status == 200 else str(self.result.get("error"))

    def checked(self, title: str) -> "Answer":
        if self.error:
            raise Failure(f"{title}: {self.error}")
        return self

    @property
    def indicator(self) -> dict[str, Any]:
        frames = self.result.get("frames")
        return dict(frames[0]["schema"].get("meta", {}).get("custom") or {}) if frames else {}

    @property
    def awaits_proof(self) -> bool:
        verdicts = [self.indicator, *self.indicator.get("rollups", [])]
        return any(verdict.get("reason", {}).get("code") == "proof_pending" for verdict in verdicts)

    @property
    def route(self) -> str:
        """The tables that were read, with a star on what came from the cache, and why no rollup was."""
        tables = (each["table"].split(".", 1)[-1] + "*" * each["cached"] for each in self.indicator.get("segments", []))
        reason = self.indicator.get("reason")
        return " ".join([*dict.fromkeys(tables), *([f"({reason['code']})"] if reason else [])])

    @cached_property
    def columns(self) -> dict[str, list[Any]]:
        return {
            f"{field['name']} {json.dumps(field.get('labels', {}), sort_keys=True)}": values
            for frame in self.result.get("frames", [])
            for field, values in zip(frame["schema"]["fields"], frame.get("data", {}).get("values", []), strict=False)
        }

    def difference(self, raw: "Answer") -> str | None:
        if list(self.columns) != list(raw.columns):
            return f"the columns are {list(self.columns)}, and raw's are {list(raw.columns)}"
        for name, expected in raw.columns.items():
            found = self.columns[name]
            if len(found) != len(expected):
                return f"{len(found)} rows, and raw has {len(expected)}"
            errors = list(map(relative_error, found, expected))
            if SKETCHED.search(name):
                wrong = bool(errors) and (math.inf in errors or statistics.median(errors) > SKETCH_TOLERANCE)
            else:
                wrong = any(
                    error > ROUNDING * isinstance(value, float) for error, value in zip(errors, expected, strict=True)
                )
            if wrong:
                row = errors.index(max(errors))
                return f"row {row} of {name} is {found[row]}, and raw's is {expected[row]}"
        return None


def relative_error(found: object, expected: object) -> float:
    if found == expected:
        return 0
    if isinstance(found, int | float) and isinstance(expected, int | float):
        return abs(found - expected) / max(abs(found), abs(expected))
    return math.inf
