"""What an idle organization costs the server."""

import time
from pathlib import Path

from generate import Writer
from neighbours import another_organization
from rig import Rig, memory, row, table

ORGANIZATIONS = 200
# Longer than an idle index keeps its writer, and the runtime a spare thread.
SETTLE_SECONDS = 35


def settled(rig: Rig) -> tuple[int, int]:
    time.sleep(SETTLE_SECONDS)
    threads = len(list(Path(f"/proc/{rig.server.pid}/task").iterdir()))
    return threads, memory(rig.server.pid, "VmRSS")


def use(rig: Rig) -> None:
    rig.run("sync", "--wait")
    if not rig.json("search", "error")["hits"]:
        raise RuntimeError("an organization's history was not searchable")


def measure(rig: Rig) -> None:
    writer = Writer(seed=4)
    for _ in range(5):
        writer.session(rig.history, 100_000)
    use(rig)
    threads_before, memory_before = settled(rig)
    for number in range(ORGANIZATIONS):
        use(another_organization(rig, f"org{number}"))
    threads, resident = settled(rig)
    table(
        f"{ORGANIZATIONS} more organizations, each synced and searched, then idle",
        "Measure",
        "Result",
    )
    row("The server's threads, before / after", f"{threads_before} / {threads}")
    row("Resident memory for each", f"{(resident - memory_before) / ORGANIZATIONS / 1e6:.2f} MB")
