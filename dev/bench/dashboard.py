"""The overview dashboard: against raw and hand-written SQL, at two sizes, with many viewers, and its first proof."""

import time
from collections import defaultdict
from concurrent.futures import ThreadPoolExecutor
from statistics import median

from .answers import Failure
from .by_hand import best_rewrite, rollups_by_size
from .clients import Browser, PageLoad, Work
from .panels import FRESH_SECONDS, Overview, Range
from .report import ms, print_table, progress
from .session import Session, interleaved

#: The quick variants run this often in each round.
LOADS_A_ROUND = 3
VIEWERS = 50
#: The first fills the cache, and the second has the server set up what it needs to read from it.
WARMING_REFRESHES = 2
#: The plugin foresees a dashboard's timer once it has seen two equal periods of whole seconds.
UNFORESEEN_REFRESHES = 2
OFF_THE_BEAT_SECONDS = 0.5


def variants(session: Session) -> None:
    """Runs on the real clock: before each refresh comes a wait in which the plugin is not asked."""
    source, options, panels = session.source, session.options, session.proven(session.vitals).panels
    progress("Trying the rollups by hand")
    rollups = rollups_by_size(session.clickhouse, session.vitals.database)
    by_hand = {
        name: [best_rewrite(source, panel, rollups, session.span(), exact) for panel in panels]
        for name, exact in (("hand", True), ("widened", False))
    }

    def load(variant: str, span: Range) -> PageLoad:
        if variant in by_hand:
            return session.browser.load(source, [each.at(span) for each in by_hand[variant]], span, acceleration="off")
        acceleration = "off" if variant == "raw" else "auto"
        return session.browser.load(source, panels, span, acceleration=acceleration, cache="refresh" in variant)

    def after(last: Range, wait: float) -> Range:
        time.sleep(max(0, last.to_ms / 1000 + wait - time.time()))
        return session.span()

    loads: dict[str, list[PageLoad]] = defaultdict(list)
    with session.vitals.rows_arriving():
        time.sleep(FRESH_SECONDS)
        span = session.span()
        first = load("refresh", span)
        for _ in range(WARMING_REFRESHES):
            span = after(span, FRESH_SECONDS + OFF_THE_BEAT_SECONDS)
            load("refresh", span)
        for number in range(1, options.repeats + 1):
            for variant in [*("cold", "hand", "widened") * LOADS_A_ROUND, "raw"]:
                loads[variant].append(load(variant, span))
            span = after(span, options.refresh_seconds + OFF_THE_BEAT_SECONDS)
            loads["manual refresh"].append(load("manual refresh", span))
            progress(f"Round {number}: " + ", ".join(f"{name} {ms(each[-1].seconds)}" for name, each in loads.items()))
        for number in range(UNFORESEEN_REFRESHES + options.repeats):
            span = after(span, options.refresh_seconds)
            page = load("refresh", span)
            if number >= UNFORESEEN_REFRESHES:
                loads["refresh"].append(page)

    time.sleep(FRESH_SECONDS)
    span = session.span()
    raw = load("raw", span)
    for variant in ("refresh", "cold", "hand"):
        for panel, answer, expected in zip(panels, load(variant, span).answers, raw.answers, strict=True):
            if difference := answer.difference(expected):
                raise Failure(f"{panel.title}, {variant}, by {answer.route}: {difference}")

    def panel_cell(variant: str, index: int) -> str:
        answers = [each.answers[index] for each in loads[variant]]
        route = by_hand[variant][index].rollup.name if variant in by_hand else answers[-1].route
        return f"{ms(median(answer.seconds for answer in answers))} {route * (variant != 'raw')}".replace(
            "web_vitals_", ""
        )

    if options.verbose:
        rows = [[panel.title, *(panel_cell(variant, index) for variant in loads)] for index, panel in enumerate(panels)]
        print_table(["panel (* is cached)", *loads], rows)
    times = {variant: median(load.seconds for load in each) for variant, each in loads.items()}
    targets = [("cold", "raw", 28), ("cold", "hand", 2), ("cold", "widened", 1)]
    for refresh in ("refresh", "manual refresh"):
        targets += [(refresh, "raw", 200), (refresh, "widened", 5)]
    for ours, other, target in targets:
        session.report.faster(f"{ours} against {other}", times[ours], times[other], target)
    session.report.add("the first load with the cache on, once", ms(first.seconds))


def scale(session: Session) -> None:
    large, small = session.proven(session.vitals), session.proven(session.tenth_of_vitals)
    span = session.span()

    def cold(overview: Overview) -> float:
        return session.browser.load(session.source, overview.panels, span, cache=False).seconds

    more, fewer = interleaved(session.options.repeats * LOADS_A_ROUND, lambda: cold(large), lambda: cold(small))
    result = f"{more / fewer:.2f} times: {ms(more)} against {ms(fewer)}"
    session.report.add("ten times the rows, cold", result, "at most twice the time", more <= 2 * fewer)


def viewers(session: Session) -> None:
    panels = session.proven(session.vitals).panels
    browsers = [Browser(session.options.connections) for _ in range(VIEWERS)]

    def refresh(count: int) -> Work:
        time.sleep(FRESH_SECONDS + OFF_THE_BEAT_SECONDS)
        span = session.span()

        def view(number: int) -> PageLoad:
            # No two clocks agree to the millisecond.
            return browsers[number].load(session.source, panels, span.moved(number / 1000))

        with session.clickhouse.work() as work, ThreadPoolExecutor(count) as pool:
            list(pool.map(view, range(count)))
        return work

    with session.vitals.rows_arriving():
        refresh(1)
        rounds = [(refresh(1), refresh(VIEWERS)) for _ in range(session.options.repeats)]
    one, many = (
        sorted(works, key=lambda work: work.cpu_seconds)[len(works) // 2] for works in zip(*rounds, strict=True)
    )
    result = (
        f"{many.cpu_seconds / one.cpu_seconds:.2f} times the CPU: {ms(many.cpu_seconds)} in {many.statements} "
        f"statements against {ms(one.cpu_seconds)} in {one.statements}"
    )
    met = many.cpu_seconds <= 2 * one.cpu_seconds
    session.report.add(f"{VIEWERS} viewers refreshing at once", result, "at most twice one's ClickHouse work", met)


def proof(session: Session) -> None:
    vitals = session.tenth_of_vitals
    panels, span = Overview(vitals.database).panels, session.span()
    with session.fresh_plugin(session.options.plugin) as (source, _):
        started = time.perf_counter()
        while source.ask(panels[0], span, cache=False).awaits_proof:
            time.sleep(0.5)
        seconds = time.perf_counter() - started
    measure = f"from a panel's first query until it is proven, on {vitals.rows:,} rows, once"
    session.report.add(measure, ms(seconds), "under 5 s", seconds < 5)
    with session.fresh_plugin(session.options.plugin) as (source, _):
        with session.clickhouse.work() as raw:
            raw_seconds = session.browser.load(source, panels, span, acceleration="off").seconds
        with session.clickhouse.work() as work:
            seconds = session.browser.load(source, panels, span, acceleration="always", cache=False).seconds
    session.report.add(
        f"proving the dashboard on {vitals.rows:,} rows and loading it, once",
        f"{ms(seconds)}, with {ms(work.cpu_seconds)} of ClickHouse's CPU; "
        f"a raw load takes {ms(raw_seconds)} and {ms(raw.cpu_seconds)}",
    )
