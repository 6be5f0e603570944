"""AgentsView over the same history: its own program, without the Python wrapper around it."""

import os
import subprocess
import time
from dataclasses import dataclass
from pathlib import Path

from ingest import disk, megabytes
from latency import QUESTIONS, milliseconds, summary
from testbed import is_ready, row, table

ADDRESS = "127.0.0.1:7666"
EVERYTHING = ["--include-children", "--include-one-shot", "--include-automated"]


@dataclass
class Figures:
    sync_seconds: float
    # By question.
    ranked: dict[str, list[float]]


def measure(home: Path, history: Path) -> Figures:
    home.mkdir()
    for folder in [".claude", ".codex"]:
        (home / folder).symlink_to(history / folder)
    program = os.environ["ROOKERY_BENCH_AGENTSVIEW"]
    environment = {
        "HOME": str(home),
        "PATH": "/usr/bin:/bin",
        "AGENTSVIEW_TELEMETRY_ENABLED": "0",
        "AGENTSVIEW_DISABLE_UPDATE_CHECK": "1",
    }
    start = time.perf_counter()
    alone = {**environment, "AGENTSVIEW_NO_DAEMON": "1"}
    subprocess.run([program, "sync"], env=alone, check=True, capture_output=True)
    figures = Figures(time.perf_counter() - start, {})
    table("AgentsView 0.46.1", "Measure", "Result")
    row("`sync`", f"{figures.sync_seconds:.1f} s, into {megabytes(disk(home / '.agentsview'))}")

    quiet = ["--no-browser", "--no-sync", "--no-update-check", "--port", ADDRESS.split(":")[1]]
    with (home / "log").open("wb") as log:
        server = subprocess.Popen(
            [program, "serve", *quiet], env=environment, stdout=log, stderr=log
        )
    try:
        while not is_ready(f"http://{ADDRESS}/"):
            if server.poll() is not None:
                raise RuntimeError((home / "log").read_text())
            time.sleep(0.2)
        time.sleep(3)
        for question in QUESTIONS:
            search = [program, "session", "search", question, "--limit", "10", *EVERYTHING]
            ranked = figures.ranked[question] = milliseconds(environment, [*search, "--fts"], 10)
            row(f"`session search --fts {question}`, ms (median / p95)", summary(ranked))
            row("The same without `--fts`", summary(milliseconds(environment, search, 3)))
    finally:
        server.terminate()
        server.wait()
    return figures
