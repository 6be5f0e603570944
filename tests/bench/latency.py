"""Whole CLI processes, beside ripgrep over the raw files."""

import shutil
import statistics
import subprocess
import time

from rig import Rig, row, table

RUNS = 30
PATTERNS = {
    "common word": ["error"],
    "rare phrase": ["-F", "connection reset by peer"],
    "absent word": ["zxqvbnmlkj"],
    "regex": [r"func \w+Test\w*\("],
    "whole word": ["-w", "TODO"],
}
QUESTIONS = ["why did the tests fail", "race condition in the commit hook", '"permission denied"']


def milliseconds(rig: Rig, command: list[str]) -> list[float]:
    def once() -> float:
        start = time.perf_counter()
        # Into a pipe, since ripgrep stops at its first match when its output is discarded.
        ran = subprocess.run(command, env=rig.environment, stdout=subprocess.PIPE, check=False)
        if ran.returncode > (1 if command[0].endswith("rg") else 0):
            raise RuntimeError(f"{command} exited with {ran.returncode}")
        return (time.perf_counter() - start) * 1e3

    return [once() for _ in range(RUNS + 3)][3:]


def summary(times: list[float]) -> str:
    return f"{statistics.median(times):.1f} / {statistics.quantiles(times, n=20)[-1]:.1f}"


def measure(rig: Rig) -> None:
    table("Queries", "Query", "Rookery, ms (median / p95)", "`rg -l`, ms", "Ratio")
    ripgrep = [shutil.which("rg") or "rg", "-S", "-l", "--hidden", "--no-ignore"]
    for name, pattern in PATTERNS.items():
        ours = milliseconds(rig, rig.command("grep", *pattern))
        theirs = milliseconds(rig, [*ripgrep, *pattern, str(rig.history)])
        ratio = statistics.median(theirs) / statistics.median(ours)
        row(f"grep, {name}: `{' '.join(pattern)}`", summary(ours), summary(theirs), f"{ratio:.1f}")
    for question in QUESTIONS:
        row(
            f"search `{question}`",
            summary(milliseconds(rig, rig.command("search", question))),
            "",
            "",
        )
    newest = rig.json("sessions")["sessions"][0]["address"]
    for arguments in [["sessions"], ["read", newest]]:
        row(arguments[0], summary(milliseconds(rig, rig.command(*arguments))), "", "")
