"""The history grown tenfold, then to 2.2 million messages, and many clients at once."""

import itertools
import random
import subprocess
import time
from collections.abc import Iterable
from concurrent.futures import ThreadPoolExecutor
from pathlib import Path

import ingest
import latency
from rig import BIN, Rig, row, table

MESSAGES = 2_200_000
CLIENTS, SECONDS = 16, 30


def grow(original: Path, rig: Rig, numbers: Iterable[int]) -> None:
    def copy(number: int) -> None:
        subprocess.run([BIN / "bench-grow", original, rig.history, str(number)], check=True)

    with ThreadPoolExecutor(2) as pool:
        list(pool.map(copy, numbers))
    subprocess.run(["sync", "--file-system", rig.history], check=True)


def messages(rig: Rig) -> int:
    return sum(session["messages"] for session in rig.pages("sessions", "sessions"))


def client(rig: Rig, seed: int, until: float) -> list[tuple[float, int]]:
    """Asks again as soon as it has an answer. Gives each one's milliseconds and exit status."""
    queries = [["grep", *pattern] for pattern in latency.PATTERNS.values()]
    queries += [["search", question] for question in latency.QUESTIONS]
    random.Random(seed).shuffle(queries)
    results = []
    for query in itertools.cycle(queries):
        if (start := time.perf_counter()) > until:
            break
        command = rig.command(*query)
        ran = subprocess.run(command, env=rig.environment, stdout=subprocess.PIPE, check=False)
        results.append(((time.perf_counter() - start) * 1e3, ran.returncode))
    return results


def crowd(rig: Rig) -> None:
    """The history must hold more than has been shipped."""
    table(f"{CLIENTS} clients, during a backfill", "Measure", "Result")
    command = rig.command("sync", "--wait")
    with subprocess.Popen(command, env=rig.environment, stdout=subprocess.DEVNULL) as sync:
        time.sleep(1)
        before = messages(rig)
        until = time.perf_counter() + SECONDS
        with ThreadPoolExecutor(CLIENTS) as pool:
            each = pool.map(lambda seed: client(rig, seed, until), range(CLIENTS))
            results = [result for own in each for result in own]
        was_uploading = sync.poll() is None
        gained = messages(rig) - before
        sync.terminate()
    row(f"{len(results):,} queries, ms (median / p95)", latency.summary([it for it, _ in results]))
    row("Incomplete or failed", sum(status != 0 for _, status in results))
    row("Messages that the backfill added meanwhile", f"{gained:,}")
    row("The backfill lasted throughout", "yes" if was_uploading else "no")


def measure(rig: Rig, original: Path, seconds: float, medians: latency.Medians) -> None:
    """`seconds` and `medians` are those of the original."""
    grow(original, rig, range(1, 11))
    ingest.measure(rig, "Ingest at ten times the corpus", {"the corpus": seconds})
    copies = 10
    while (held := messages(rig)) < MESSAGES:
        wanted = -(-MESSAGES * copies // held)
        grow(original, rig, range(copies + 1, wanted + 1))
        rig.run("sync", "--wait")
        copies = wanted
    ingest.wait_until_quiet(rig)
    latency.measure(rig, f"Queries at {held:,} messages, from {copies} copies", {}, medians)
    grow(original, rig, range(copies + 1, copies + 3))
    crowd(rig)
