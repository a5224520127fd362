"""Single queries against raw, in every family and over every range, to find the one that gains least."""

from dataclasses import dataclass
from itertools import count

from .answers import Failure
from .clients import Source
from .data import Family
from .panels import Overview, Panel, Range, seconds
from .queries import PANELS
from .report import ms, print_table, progress
from .session import Session, interleaved

RANGES = ("15m", "1h", "6h", "24h", "7d", "28d", "90d")
#: One of each kind in the overview.
VITALS_PANELS = ("LCP", "LCP over time", "Slowest routes by LCP", "Good, needs improvement, poor")
ALLOWED_FACTOR, ALLOWED_SECONDS = 1.15, 0.002
#: The worst of a hundred medians is partly bad luck, so this many are measured again, and longer.
SUSPECTS = 6


@dataclass
class Case:
    name: str
    panel: Panel
    span: Range
    route: str = ""
    raw: float = 0
    cold: float = 0
    refresh: float = 0
    first: float = 0

    def check(self, source: Source) -> None:
        source.prove([self.panel], self.span)
        raw, cold = (
            source.ask(self.panel, self.span, acceleration="off"),
            source.ask(self.panel, self.span, cache=False),
        )
        first = source.ask(self.panel, self.span)
        for answer in (cold, first):
            if difference := answer.difference(raw):
                raise Failure(f"{self.name}, by {answer.route}: {difference}")
        self.route, self.first = cold.route, first.seconds

    def measure(self, source: Source, repeats: int) -> None:
        # Not by whole seconds, which the plugin would take for a timer.
        moves = count(30.5, 30.5)
        self.raw, self.cold, self.refresh = interleaved(
            repeats,
            lambda: source.ask(self.panel, self.span, acceleration="off").seconds,
            lambda: source.ask(self.panel, self.span, cache=False).seconds,
            lambda: source.ask(self.panel, self.span.moved(next(moves))).seconds,
        )

    def share_of_allowed(self) -> float:
        return max(self.cold, self.refresh) / (ALLOWED_FACTOR * self.raw + ALLOWED_SECONDS)


def cases_of(session: Session, family: str) -> list[Case]:
    if family == "vitals":
        panels = [panel for panel in Overview(session.vitals.database).panels if panel.title in VITALS_PANELS]
        end = session.span().to_ms / 1000
    else:
        data = Family(session.clickhouse, family, session.options.family_rows, days=91)
        panels, end = [panel.within(data.database) for panel in PANELS[family]], data.fill()
    # The refreshes move on into rows that are there.
    until = end - seconds("15m")
    return [
        Case(f"{family}, {panel.title}, {length}", panel, Range.last(seconds(length), until))
        for panel in panels
        for length in RANGES
    ]


def worst(session: Session) -> None:
    source, repeats, cases = session.source, session.options.repeats, []
    for family in session.options.families:
        progress(f"Single queries on {family}")
        for case in cases_of(session, family):
            case.check(source)
            case.measure(source, min(repeats, 3))
            cases.append(case)
    suspects = sorted(cases, key=Case.share_of_allowed)[-SUSPECTS:]
    for case in suspects:
        case.measure(source, 3 * repeats)
    if session.options.verbose:
        rows = [
            [
                case.name,
                *map(ms, (case.raw, case.cold, case.first, case.refresh)),
                f"{case.share_of_allowed():.2f}",
                case.route,
            ]
            for case in cases
        ]
        print_table(["query", "raw", "cold", "filling the cache", "refresh", "of allowed", "cold reads"], rows)
    case = max(suspects, key=Case.share_of_allowed)
    session.report.add(
        f"the worst of {len(cases)} single queries against raw",
        f"{ms(max(case.cold, case.refresh))} against {ms(case.raw)} ({case.name})",
        f"at most {ALLOWED_FACTOR} times raw plus {ALLOWED_SECONDS * 1000:g} ms",
        case.share_of_allowed() <= 1,
    )
