"""Panels and time ranges, as a browser puts them into a request."""

import json
import re
import time
from dataclasses import dataclass, field, replace
from typing import Any

from servers import ROOT

UNITS = {"s": 1, "m": 60, "h": 3600, "d": 86400}
TIME_SERIES, TABLE = 0, 1
#: The product promises to show a change after this long.
FRESH_SECONDS = 2


def seconds(duration: str) -> int:
    return int(duration[:-1]) * UNITS[duration[-1]]


#: Grafana rounds a panel's interval to the nearest of these, and from one day up it rounds down.
STEPS = [
    seconds(step) for step in re.findall(r"\w+", "1s 2s 5s 10s 15s 20s 30s 1m 2m 5m 10m 15m 20m 30m 1h 2h 3h 6h 12h")
]
LONG_STEPS = [seconds("1d"), seconds("7d")]


@dataclass(frozen=True)
class Range:
    from_ms: int
    to_ms: int

    @staticmethod
    def last(length: float, until: float | None = None) -> "Range":
        to_ms = int((until or time.time()) * 1000)
        return Range(to_ms - int(length * 1000), to_ms)

    def moved(self, by: float) -> "Range":
        return Range(self.from_ms + int(by * 1000), self.to_ms + int(by * 1000))


@dataclass(frozen=True)
class Panel:
    title: str
    sql: str
    format: int = TABLE
    #: Grafana's default is the panel's width in pixels.
    max_data_points: int = 600
    min_interval: int = 1
    variables: dict[str, Any] = field(default_factory=dict, hash=False)

    def interval(self, span: Range) -> int:
        exact = (span.to_ms - span.from_ms) / 1000 / self.max_data_points
        nearest = min(reversed(STEPS), key=lambda step: abs(step - exact))
        return max(self.min_interval, nearest, *(step for step in LONG_STEPS if step <= exact))

    @property
    def plain_sql(self) -> str:
        """With its variables filled in. Those that can be All are."""
        sql = re.sub(r"\s+AND \$__conditionalAll\(.*?, \$\w+\)", "", self.sql)
        return re.sub(r"\$\{(\w+)\}", lambda name: str(self.variables[name[1]]["value"]), sql)

    def model(self, span: Range, takes_variables: bool = True) -> dict[str, object]:
        sql = {"rawSql": self.sql, "variables": self.variables} if takes_variables else {"rawSql": self.plain_sql}
        return sql | {
            "refId": "A",
            "editorType": "sql",
            "format": self.format,
            "meta": {"timezone": "UTC"},
            "intervalMs": self.interval(span) * 1000,
            "maxDataPoints": self.max_data_points,
        }

    def within(self, database: str) -> "Panel":
        """Names the database, so that a data source with any default will do."""
        return replace(self, sql=re.sub(r"\bFROM (\w+)", rf"FROM {database}.\1", self.sql))


def provisioned(path: str) -> Any:
    return json.loads((ROOT / "provisioning" / path).read_text())


class Overview:
    """The web-vitals overview dashboard, with its variables as it opens."""

    def __init__(self, database: str) -> None:
        dashboard = provisioned("dashboards/web-vitals-overview.json")
        listed = [variable for variable in dashboard["templating"]["list"] if variable["type"] != "datasource"]
        chosen = {variable["name"]: variable["current"]["value"] for variable in listed}
        values = {name: {"value": value, "all": value == "$__all"} for name, value in chosen.items()}
        self.database = database
        self.panels = [
            Panel(
                panel["title"].replace("${metric}", chosen["metric"]),
                target["rawSql"],
                target["format"],
                panel.get("maxDataPoints", Panel.max_data_points),
                seconds(panel.get("interval", "1s")),
                values,
            ).within(database)
            for panel in dashboard["panels"]
            for target in panel.get("targets", [])
        ]
        self.variables = [
            Panel(f"${variable['name']}", variable["query"], variables=values).within(database)
            for variable in listed
            if variable["type"] == "query"
        ]
