"""What an idle organization costs the server."""

import time
from pathlib import Path

from generate import Writer
from neighbours import another_organization
from testbed import Testbed, memory, row, table

ORGANIZATIONS = 200
# Longer than an idle index keeps its writer, and the runtime a spare thread.
SETTLE_SECONDS = 35


def settled(testbed: Testbed) -> tuple[int, int]:
    time.sleep(SETTLE_SECONDS)
    threads = len(list(Path(f"/proc/{testbed.server.pid}/task").iterdir()))
    return threads, memory(testbed.server.pid, "VmRSS")


def use(testbed: Testbed) -> None:
    testbed.run("sync", "--wait")
    if not testbed.json("search", "error")["hits"]:
        raise RuntimeError("an organization's history was not searchable")


def measure(testbed: Testbed) -> None:
    writer = Writer(seed=4)
    for _ in range(5):
        writer.session(testbed.history, 100_000)
    use(testbed)
    threads_before, memory_before = settled(testbed)
    for number in range(ORGANIZATIONS):
        use(another_organization(testbed, f"org{number}"))
    threads, resident = settled(testbed)
    table(
        f"{ORGANIZATIONS} more organizations, each synced and searched, then idle",
        "Measure",
        "Result",
    )
    row("The server's threads, before / after", f"{threads_before} / {threads}")
    row("Resident memory for each", f"{(resident - memory_before) / ORGANIZATIONS / 1e6:.2f} MB")
