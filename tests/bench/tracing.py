"""`rookery trace` against commits whose sessions are known."""

import json
import statistics
import subprocess
import time
from collections import Counter
from pathlib import Path
from typing import Any

import testbed


def checkout(running: testbed.Testbed, clones: Path, repo: str) -> Path:
    """An empty worktree that borrows the clone's objects. It has no refs, so no reflog helps."""
    folder = running.folder / "clones" / repo
    if not folder.exists():
        found = [path for path in clones.glob(f"{repo}/**/objects") if (path / "pack").is_dir()]
        for command in [
            ["init", "-q", str(folder)],
            ["-C", str(folder), "remote", "add", "origin", f"https://github.com/{repo}"],
        ]:
            subprocess.run(["git", *command], env=running.environment, check=True)
        (folder / ".git/objects/info/alternates").write_text(f"{found[0].resolve()}\n")
    return folder


def ask(running: testbed.Testbed, clones: Path, commit: dict[str, Any]) -> tuple[list[Any], float]:
    folder = checkout(running, clones, commit["repo"])
    started = time.perf_counter()
    command = running.command("trace", "--json", commit["commit"])
    answer = subprocess.check_output(command, cwd=folder, env=running.environment)
    return json.loads(answer)["matches"], (time.perf_counter() - started) * 1000


def measure(running: testbed.Testbed, commits: Path, clones: Path) -> None:
    known = [json.loads(line) for line in commits.read_text().splitlines()]
    counts: Counter[str] = Counter()
    times = []
    digests = {
        session["session_id"]: [commit["id"] for commit in session["commits"] if commit["id"]]
        for session in running.pages("sessions", "sessions")
    }
    for commit in known:
        matches, milliseconds = ask(running, clones, commit)
        times.append(milliseconds)
        counts["answered"] += bool(matches)
        counts["first"] += any(match["session_id"] in commit["sessions"] for match in matches[:1])
        counts["in digest"] += sum(
            commit["commit"].startswith(tuple(digests.get(match["session_id"], [])))
            for match in matches
            if match["confidence"] == "exact"
        )
        for kind in ["exact", "likely"]:
            named = {match["session_id"] for match in matches if match["confidence"] == kind}
            right = named & set(commit["sessions"])
            counts.update(
                {f"{kind} named": len(named), f"{kind} right": len(right), kind: bool(right)}
            )
    testbed.table(
        f"Trace: {len(known)} commits",
        "Confidence",
        "Sessions named",
        "Precision",
        "Recall, by commit",
    )
    for kind in ["exact", "likely"]:
        named_count = counts[f"{kind} named"]
        precision = counts[f"{kind} right"] / max(named_count, 1)
        testbed.row(kind, named_count, f"{precision:.1%}", f"{counts[kind] / len(known):.1%}")
    print(f"\nThe right session is first for {counts['first'] / len(known):.1%} of the commits.")
    print(f"There is no evidence for {1 - counts['answered'] / len(known):.1%}.")
    print(f"Digests list {counts['in digest']} of the {counts['exact named']} exact answers.")
    p95 = statistics.quantiles(times, n=20)[-1]
    print(
        f"Whole process: {statistics.median(times):.0f} ms, p95 {p95:.0f}, most {max(times):.0f}."
    )
