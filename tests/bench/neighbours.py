"""How much one organization's backfill, heavy regexes and messages slow another's searches."""

import asyncio
import functools
import statistics
import subprocess
import time
from collections.abc import Iterator
from contextlib import contextmanager
from dataclasses import replace

import bus
from latency import PATTERNS, QUESTIONS, SCAN, milliseconds, p95, summary
from testbed import BIN, Testbed, first_token, row, table
from traffic import repeated

QUERIES = {"search": ["search", QUESTIONS[0]], "grep": ["grep", *PATTERNS["common"]]}
RUNS = 150
SCANNERS = 16
SENDERS = 8


def another_organization(testbed: Testbed, slug: str) -> Testbed:
    program = [str(BIN / "rookery-server"), "--data", str(testbed.folder / "data")]
    member = replace(testbed, folder=testbed.folder / slug)
    (member.folder / "home").mkdir(parents=True)
    member.run("enroll", first_token(program, {}, slug))
    return member


@contextmanager
def backfill(noisy: Testbed) -> Iterator[None]:
    """Its uploader would be on another machine, so here it gets only what time is left over."""
    command = ["nice", "-n", "19", *noisy.command("sync", "--wait")]
    with subprocess.Popen(command, env=noisy.environment, stdout=subprocess.DEVNULL) as sync:
        while not noisy.json("sessions")["sessions"]:
            pass
        yield
        if sync.poll() is not None:
            raise RuntimeError("the backfill ended before the measurement; give a larger history")


def scan(noisy: Testbed) -> None:
    noisy.attempt("grep", SCAN)


def send(noisy: Testbed) -> None:
    replace(noisy, session="sender").run("send", "recipient", f"number {time.time_ns()}")


def measure(quiet: Testbed) -> None:
    def times() -> dict[str, list[float]]:
        return {
            name: milliseconds(quiet.environment, quiet.first_page(*query), RUNS)
            for name, query in QUERIES.items()
        }

    quiet.run("sync", "--wait")
    noisy = another_organization(quiet, "noisy")
    with backfill(noisy):
        beside = {"a backfill": times()}
    with repeated(*[functools.partial(scan, noisy)] * SCANNERS):
        beside[f"{SCANNERS} clients' complete scans"] = times()
    # A third organization has a history of its own still to upload.
    flooder = another_organization(quiet, "flooder")
    for session in ["sender", "recipient"]:
        bus.hook(flooder, "UserPromptSubmit", session)
    asyncio.run(bus.set_policy(bus.LIMITS, "flooder"))
    scanners = [functools.partial(scan, flooder)] * SCANNERS
    with backfill(flooder), repeated(*scanners, *[functools.partial(send, flooder)] * SENDERS):
        beside["uploads, scans and sends at once"] = times()
    alone = times()
    table(
        "Beside another organization",
        "Query",
        "Beside",
        "ms (median / p95)",
        "Times slower (median / p95)",
    )
    for name, own in alone.items():
        row(name, "nothing", summary(own), "")
        for load, slowed in beside.items():
            row(
                name,
                load,
                summary(slowed[name]),
                " / ".join(
                    f"{statistic(slowed[name]) / statistic(own):.1f}"
                    for statistic in (statistics.median, p95)
                ),
            )
