"""Results as Markdown on standard output, and progress on standard error."""

import sys
import time
from collections.abc import Iterable, Sequence

STARTED = time.monotonic()


def progress(message: str) -> None:
    print(f"[{time.monotonic() - STARTED:4.0f} s] {message}", file=sys.stderr, flush=True)


def ms(seconds: float) -> str:
    return f"{seconds * 1000:,.{1 if seconds < 0.1 else 0}f} ms"


def print_table(header: Sequence[str], rows: Iterable[Sequence[object]]) -> None:
    print(f"\n| {' | '.join(header)} |\n{'|---' * len(header)}|")
    for row in rows:
        print(f"| {' | '.join(map(str, row))} |")
    print(flush=True)


class Report:
    def __init__(self) -> None:
        self.rows: list[tuple[str, str, str, bool | None]] = []

    def add(self, measure: str, result: str, target: str = "", met: bool | None = None) -> None:
        progress(f"{measure}: {result}")
        self.rows.append((measure, target, result, met))

    def faster(self, measure: str, ours: float, other: float, times: float) -> None:
        result = f"{other / ours:.2f} times: {ms(ours)} against {ms(other)}"
        self.add(measure, result, f"{times:g} times faster" if times > 1 else "no slower", other / ours >= times)

    @property
    def all_met(self) -> bool:
        return all(met is not False for *_, met in self.rows)

    def print(self) -> None:
        verdicts = {True: "yes", False: "**no**", None: ""}
        print_table(["measure", "target", "result", "met"], [(*row, verdicts[met]) for *row, met in self.rows])
