"""The overview's panels as an expert would write them on one rollup, which is found by trying."""

import re
from dataclasses import dataclass, replace

from .clients import ClickHouse, Source
from .panels import Panel, Range, seconds

DIMENSIONS = ("metric", "project", "route", "device_tier", "network", "country")
#: For each column of a rollup: the aggregate in a panel, how it is finished from the column, and its state from raw.
MEASURES = {
    "sketch": (r"(quantiles?DD)(\([^)]*\))\(value\)", r"\1Merge\2(sketch)", "quantileDDState(0.01, 0.75)(value)"),
    "sessions": (r"uniqCombined\(12\)\(session\)", "uniqCombinedMerge(12)(sessions)", "uniqCombinedState(12)(session)"),
    "good": (r"countIf\(rating = 'good'\)", "sum(good)", "countIf(rating = 'good')"),
    "poor": (r"countIf\(rating = 'poor'\)", "sum(poor)", "countIf(rating = 'poor')"),
    "samples": (r"count\(\)", "sum(samples)", "count()"),
}
PANEL = re.compile(
    r"(?P<select>.*)\sFROM (?P<raw>\S+)\s+WHERE \$__timeFilter\(ts\)(?P<filter>.*?)"
    r"(?P<rest>\s(GROUP BY|HAVING|ORDER BY).*)?",
    re.DOTALL,
)
TRIALS = 3


@dataclass(frozen=True)
class Rollup:
    name: str
    grain: int
    columns: list[str]


@dataclass(frozen=True)
class Rewrite:
    panel: Panel
    rollup: Rollup
    #: With raw rows for the range's edges. Otherwise the range is widened to whole buckets.
    exact: bool

    def at(self, span: Range) -> Panel:
        parts = PANEL.fullmatch(self.panel.plain_sql)
        assert parts, f"{self.panel.title} is not of the expected shape"
        select, where, rest = parts["select"], parts["filter"], parts["rest"] or ""
        measures = [column for column, (pattern, *_) in MEASURES.items() if re.search(pattern, select + rest)]
        for pattern, finished, _ in MEASURES.values():
            select, rest = re.sub(pattern, finished, select), re.sub(pattern, finished, rest)

        grain, first, last = self.rollup.grain, span.from_ms // 1000, span.to_ms // 1000
        table = f"{parts['raw'].split('.')[0]}.{self.rollup.name}"
        if not self.exact:
            rows = f"{table} WHERE ts >= {first // grain * grain} AND ts <= {last}{where}"
            return replace(self.panel, sql=f"{select} FROM {rows}{rest}")

        start, end = -(-first // grain) * grain, (last + 1) // grain * grain
        keys = {name: name for name in dimensions_in(select + rest)}
        if "$__timeInterval" in select:
            keys["bucket"] = "$__timeInterval(ts)"
            select = select.replace("$__timeInterval(ts)", "bucket")
        named = [name if name == value else f"{value} AS {name}" for name, value in keys.items()]
        states = [MEASURES[column][2] for column in measures]
        edges = f"(ts >= {first} AND ts < {min(start, last + 1)} OR ts >= {max(start, end)} AND ts <= {last})"
        rows = f"""
            SELECT {", ".join(named + measures)} FROM {table} WHERE ts >= {start} AND ts < {end}{where}
            UNION ALL
            SELECT {", ".join(named + states)} FROM {parts["raw"]} WHERE {edges}{where}
            {"GROUP BY " + ", ".join(keys) if keys else ""}"""
        return replace(self.panel, sql=f"{select} FROM ({rows}){rest}")


def dimensions_in(sql: str) -> list[str]:
    return [name for name in DIMENSIONS if re.search(rf"\b{name}\b", sql)]


def rollups_by_size(clickhouse: ClickHouse, database: str) -> list[Rollup]:
    rows = clickhouse.rows(f"""
        SELECT table, groupArray(name) FROM system.columns
        WHERE database = '{database}' AND match(table, '_[0-9]+[mhd]$') GROUP BY table""")
    sizes = {name: clickhouse.value(f"SELECT count() FROM {database}.{name}") for name, _ in rows}
    rollups = [Rollup(name, seconds(name.rpartition("_")[2]), columns) for name, columns in rows]
    return sorted(rollups, key=lambda rollup: sizes[rollup.name])


def best_rewrite(source: Source, panel: Panel, rollups: list[Rollup], span: Range, exact: bool) -> Rewrite:
    """Tries the smallest rollup that fits at each grain."""
    candidates: dict[int, Rewrite] = {}
    for rollup in rollups:
        fits_step = "$__timeInterval" not in panel.sql or panel.interval(span) % rollup.grain == 0
        if fits_step and set(dimensions_in(panel.plain_sql)) <= set(rollup.columns):
            candidates.setdefault(rollup.grain, Rewrite(panel, rollup, exact))

    def best_time(rewrite: Rewrite) -> float:
        return min(source.ask(rewrite.at(span), span, acceleration="off").seconds for _ in range(TRIALS))

    return min(candidates.values(), key=best_time)
