"""Everything else that someone waits for: variables, suggestions, alerts, the editor, and the first query."""

from collections.abc import Callable
from functools import partial
from statistics import median

from .panels import Overview, Panel, Range, provisioned
from .report import ms, print_table
from .session import Session, interleaved


def variables(session: Session) -> None:
    panels, span, source = Overview(session.vitals.database).variables, session.span(), session.source
    source.prove(panels, span)
    raw, cold, cached = interleaved(
        session.options.repeats,
        lambda: session.browser.load(source, panels, span, acceleration="off").seconds,
        lambda: session.browser.load(source, panels, span, cache=False).seconds,
        lambda: session.browser.load(source, panels, session.span()).seconds,
    )
    session.report.add(f"the {len(panels)} variable queries", f"cold {ms(cold)}, refresh {ms(cached)}, raw {ms(raw)}")


def alerts(session: Session) -> None:
    def evaluate(panel: Panel, span: Range, acceleration: str) -> float:
        request = session.source.request(panel, span, acceleration=acceleration)
        return session.source.post(request, FromAlert="true").checked(panel.title).seconds

    timed = []
    for group in provisioned("alerting/web-vitals.json")["groups"]:
        for rule in group["rules"]:
            query = rule["data"][0]
            panel = Panel(rule["title"], query["model"]["rawSql"]).within(session.vitals.database)
            span = Range.last(query["relativeTimeRange"]["from"])
            session.source.prove([panel], span)
            timers = (partial(evaluate, panel, span, acceleration) for acceleration in ("auto", "off"))
            timed.append((interleaved(3 * session.options.repeats, *timers), panel.title))
    (ours, raw), title = max(timed)
    session.report.add("the slowest alert rule", f"{ms(ours)}, raw {ms(raw)} ({title})")


def editor(session: Session) -> None:
    source, database, span = session.source, session.vitals.database, session.span()
    times = {"from": span.from_ms, "to": span.to_ms}
    table = {"database": database, "table": "web_vitals"}
    builder = table | {"timeColumn": "ts", "measures": [], "groups": [{"key": "route"}]}
    query = session.proven(session.vitals).panels[0].model(span)

    def timer(path: str, body: object = None) -> Callable[[], float]:
        return lambda: source.resource(path, body).seconds

    groups = {
        "suggestion": {
            "keys": timer("adhoc/keys", table | times),
            "values of a rollup's dimension": timer("adhoc/values", table | times | {"key": "route"}),
            "values of a raw column": timer("adhoc/values", table | times | {"key": "session"}),
        },
        "call of the editor": {
            "databases": timer("databases"),
            "tables": timer(f"tables?database={database}"),
            "columns": timer(f"columns?database={database}&table=web_vitals"),
            "rollups": timer(f"rollups?database={database}&table=web_vitals"),
            "sql": timer("sql", times | {"query": {"editorType": "builder", "builder": builder}}),
            "explain": timer("explain", times | {"query": query}),
            "health": lambda: source.grafana.call("GET", f"/api/datasources/uid/{source.uid}/health").seconds,
        },
    }
    for kind, timers in groups.items():
        # The first is what someone waits for; the later ones may be remembered.
        timed = [
            (each(), median(each() for _ in range(session.options.repeats)), name) for name, each in timers.items()
        ]
        if session.options.verbose:
            print_table([kind, "first", "later"], [(name, ms(first), ms(later)) for first, later, name in timed])
        first, later, name = max(timed)
        session.report.add(f"the slowest {kind}", f"{ms(first)} at first, then {ms(later)} ({name})")


def start(session: Session) -> None:
    panel, span = Overview(session.vitals.database).panels[0], session.span()

    def first_query(acceleration: str) -> float:
        with session.fresh_plugin(session.options.plugin) as (source, _):
            return source.ask(panel, span, acceleration=acceleration).seconds

    ours, raw = interleaved(session.options.repeats, partial(first_query, "auto"), partial(first_query, "off"))
    session.report.add("the first query after a start, with nothing proven", f"{ms(ours)}, raw {ms(raw)}")
