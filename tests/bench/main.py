"""Measures the real binaries and prints Markdown tables. Linux only: memory is read from /proc."""

import argparse
import functools
import subprocess
import sys
import tempfile
from pathlib import Path

import bus
import generate
import ingest
import latency
import live
import redaction
import rig
import verify

PARTS = ["ingest", "latency", "verify", "live", "giant", "redaction", "bus"]


@functools.cache
def find_history(given: Path | None, scratch: Path) -> Path:
    if given and given.is_dir():
        return given.resolve()
    folder = scratch / "history"
    folder.mkdir()
    if given is None:
        generate.history(folder, files=400)
        return folder
    subprocess.run(["tar", "-xf", given, "-C", folder], check=True)
    return folder / "home" if (folder / "home").is_dir() else folder


def parse_options() -> argparse.Namespace:
    parser = argparse.ArgumentParser("tests/bench/run", description=__doc__, allow_abbrev=False)
    about = "a home folder or a tar archive of one; without it, history is invented"
    parser.add_argument("history", nargs="?", type=Path, help=about)
    parser.add_argument("--skip", action="append", choices=PARTS, default=[])
    parser.add_argument("--only", action="append", choices=PARTS, default=[])
    parser.add_argument("--seed", type=int, default=1, help="of the invented secrets")
    about = "write a sample of the history's masked values there, in clear, with their counts"
    parser.add_argument("--masks", type=Path, metavar="FILE", help=about)
    options = parser.parse_args()
    if options.only:
        options.skip = [part for part in PARTS if part not in options.only]
    return options


def main() -> int:
    options = parse_options()
    is_correct = True
    with tempfile.TemporaryDirectory(prefix="rookery-bench-") as name:
        scratch = Path(name)
        if "ingest" not in options.skip:
            with rig.started(scratch / "main", find_history(options.history, scratch)) as running:
                ingest.measure(running, "Ingest")
                if "latency" not in options.skip:
                    latency.measure(running)
                if "verify" not in options.skip:
                    is_correct = verify.measure(running)
        if "live" not in options.skip:
            with rig.started(scratch / "live", scratch / "live-history") as running:
                live.measure(running)
        if "giant" not in options.skip:
            generate.giant(scratch / "giant-history")
            with rig.started(scratch / "giant", scratch / "giant-history") as running:
                ingest.measure(running, "One file of 2 GB")
        if "redaction" not in options.skip:
            is_correct &= redaction.measure_recall(options.seed)
            redaction.measure_history(find_history(options.history, scratch), options.masks)
        if "bus" not in options.skip:
            with rig.started(scratch / "bus", scratch / "no-history") as running:
                is_correct &= bus.measure(running)
    return 0 if is_correct else 1


sys.exit(main())
