"""Unpacks the plugin's zip outside the checkout, and checks that it is whole and answers from a rollup."""

import json
import subprocess
import sys
from pathlib import Path
from tempfile import TemporaryDirectory

from .answers import Failure
from .clients import PLUGIN_ID
from .command import parser_for, run
from .data import Family
from .panels import Range, seconds
from .queries import PANELS
from .stack import embedded_clickhouse, plugin_host


def main() -> int:
    options = parser_for("make test-dist", __doc__).parse_args()
    with TemporaryDirectory(prefix="rollhouse-") as folder:
        # Python's own reader would drop the backend's permission to run.
        subprocess.run(["unzip", "-q", options.plugin, "-d", folder], check=True)
        plugin = Path(folder, PLUGIN_ID)
        with (
            embedded_clickhouse(Path(folder, "data")) as (clickhouse, _),
            plugin_host(options.host, plugin) as (grafana, host),
        ):
            manifest = json.loads(grafana.call("GET", f"/public/plugins/{PLUGIN_ID}/plugin.json").body)
            named = [*manifest["info"]["logos"].values(), *(each["path"] for each in manifest["includes"])]
            for path in ("module.js", "LICENSE", *named):
                grafana.call("GET", f"/public/plugins/{PLUGIN_ID}/{path}")

            family = Family(clickhouse, "traces", rows=20_000, days=2)
            span, panel = Range.last(seconds("1d"), family.fill()), PANELS["traces"][1].within(family.database)
            # By name, since resolving one is where a static binary can differ.
            source = grafana.add_source(clickhouse, host="localhost")
            answer = source.ask(panel, span, acceleration="always")
            if not answer.indicator["accelerated"]:
                raise Failure(f"It was not accelerated: {answer.route}")
            if difference := answer.difference(source.ask(panel, span, acceleration="off")):
                raise Failure(difference)
            if sys.platform == "linux" and (libraries := host.child().shared_libraries()):
                raise Failure(f"The backend is not static, and would not run on Alpine: {', '.join(libraries)}")
            print(f"Version {manifest['info']['version']} answers as raw does, from {answer.route}.")
    return 0


sys.exit(run(main))
