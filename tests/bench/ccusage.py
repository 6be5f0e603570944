"""What ccusage reports for the same history, from its built-in prices."""

import json
import os
import subprocess
from dataclasses import dataclass
from typing import Any

from model_calls import Call, Source, Sums, by_model
from testbed import Testbed

KINDS = ["inputTokens", "outputTokens", "cacheReadTokens", "cacheCreationTokens"]


@dataclass
class Report:
    tokens: Sums
    # By harness.
    dollars: dict[str, float]


def monthly(testbed: Testbed, harness: str) -> Any:
    home = testbed.folder / "ccusage"
    home.mkdir(exist_ok=True)
    command = [os.environ["ROOKERY_BENCH_CCUSAGE"], harness, "monthly", "--offline", "--json"]
    environment = {**testbed.environment, "HOME": str(home)}
    return json.loads(subprocess.check_output(command, env=environment, cwd=home))["monthly"]


def report(testbed: Testbed) -> Report:
    claude = monthly(testbed, "claude")
    codex = monthly(testbed, "codex")
    groups = [(group["modelName"], group) for month in claude for group in month["modelBreakdowns"]]
    groups += [pair for month in codex for pair in month["models"].items()]
    sums = [Call(Source.REPLY, model, [group[kind] for kind in KINDS]) for model, group in groups]
    dollars = {
        "claude": sum(month["totalCost"] for month in claude),
        "codex": sum(month["costUSD"] for month in codex),
    }
    return Report(by_model(sums), dollars)
