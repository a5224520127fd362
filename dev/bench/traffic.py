"""The load run's clients. Each sends a mix of requests, and judges the answers."""

import random
import time
from collections import Counter
from contextlib import closing, suppress
from dataclasses import dataclass, field
from functools import lru_cache
from threading import Event, Lock

from .answers import Answer, Failure
from .clients import Source
from .faults import DAYS, QUERY_TIMEOUT, World
from .panels import Panel, Range, seconds
from .queries import PANELS
from .report import progress

#: An answer may wait out the timeout twice: for what is known of the rollups, and for raw.
HANG_SECONDS = 2 * QUERY_TIMEOUT + 5
LENGTHS = [seconds(length) for length in ("6h", "24h", "7d", "28d")]
KINDS = {"shared range": 35, "own range": 25, "up to now": 20, "alert": 10, "editor": 5, "abandoned": 5}
MAX_PRINTED = 20


@dataclass
class Tally:
    counts: Counter[str] = field(default_factory=Counter)
    #: Of the answers that no outage touched.
    seconds: list[float] = field(default_factory=list)
    longest: float = 0
    #: For each answer, "accelerated" or why it was not.
    reasons: list[str] = field(default_factory=list)
    lock: Lock = field(default_factory=Lock)

    def add(self, what: str, details: str = "") -> None:
        with self.lock:
            self.counts[what] += 1
            if details and self.counts[what] <= MAX_PRINTED:
                progress(f"{what}: {details}")


class Traffic:
    def __init__(self, world: World) -> None:
        self.world, self.tally = world, Tally()
        self.databases = [family.database for family in world.families]
        self.panels = [panel.within(family.database) for family in world.families for panel in PANELS[family.name]]
        self.raw = lru_cache(256)(self.ask_raw)

    def ask_raw(self, panel: Panel, span: Range, _changes: int) -> Answer:
        return self.world.oracle.ask(panel, span, acceleration="off")

    def client(self, seed: int, stop: Event, pause: float) -> None:
        chance = random.Random(seed)
        while not stop.wait(chance.uniform(0, 2 * pause)):
            (kind,) = chance.choices(list(KINDS), list(KINDS.values()))
            self.tally.add("requests")
            try:
                self.send(kind, chance.choice([self.world.steady, self.world.changing]), chance)
            except TimeoutError:
                self.tally.add("hangs", kind)

    def send(self, kind: str, source: Source, chance: random.Random) -> None:
        panel, length, until = chance.choice(self.panels), chance.choice(LENGTHS), self.world.settled_until - 1
        if kind == "own range":
            span = Range.last(length * chance.uniform(0.5, 1), until - chance.uniform(0, DAYS * seconds("1d") - length))
        else:
            span = Range.last(length, None if kind == "up to now" else until)
        options = {"acceleration": chance.choice(["auto", "always"]), "cache": chance.random() < 0.8}
        request, started = source.request(panel, span, **options), time.time()

        if kind == "abandoned":
            with closing(source.grafana.connect()) as connection:
                connection.request("POST", "/api/ds/query", request)
                time.sleep(chance.uniform(0, 0.05))
        elif kind == "editor":
            try:
                source.resource(f"tables?database={chance.choice(self.databases)}")
            except Failure as failure:
                self.judge_error(started, str(failure))
        else:
            answer = source.post(request, **({"FromAlert": "true"} if kind == "alert" else {}))
            self.tally.longest = max(self.tally.longest, answer.seconds)
            if answer.error:
                return self.judge_error(started, f"{panel.title}, {options}: {answer.error}")
            if not self.in_outage(started):
                self.tally.seconds.append(answer.seconds)
            self.tally.reasons.append(answer.indicator.get("reason", {}).get("code", "accelerated"))
            # A rule's frames have another shape than a panel's.
            if kind in ("shared range", "own range"):
                self.verify(panel, span, answer, started)

    def in_outage(self, since: float) -> bool:
        return any(episode.outage and episode.touches(since, time.time()) for episode in self.world.episodes)

    def judge_error(self, started: float, message: str) -> None:
        if self.in_outage(started):
            self.tally.add("errors in an outage")
        else:
            self.tally.add("other errors", f"{message} {self.context(started)}")

    def verify(self, panel: Panel, span: Range, answer: Answer, started: float) -> None:
        """Compares with raw, unless old rows changed between two seconds before the request and raw's answer."""

        def changes() -> int | None:
            episodes = [episode for episode in self.world.episodes if episode.changes_rows]
            return None if any(episode.touches(started, time.time()) for episode in episodes) else len(episodes)

        # Raw fails in an outage too.
        with suppress(Failure):
            if (before := changes()) is None:
                return
            raw = self.raw(panel, span, before)
            if changes() != before:
                return
            self.tally.add("compared")
            if answer.indicator.get("accelerated"):
                self.tally.add("compared, from a rollup")
            if "*" in answer.route:
                self.tally.add("compared, from the cache")
            if difference := answer.difference(raw):
                details = f"{panel.title}, {span}, by {answer.route}: {difference} {self.context(started)}"
                self.tally.add("wrong answers", details)

    def context(self, started: float) -> str:
        last = self.world.episodes[-1:]
        return "".join(f"(sent {started - episode.start:.1f} s after the start of: {episode.name})" for episode in last)
