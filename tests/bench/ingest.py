"""From files to searchable: time, memory and disk."""

import json
import subprocess
import time
from pathlib import Path

from testbed import Testbed, memory, peak_memory, processor_seconds, row, table, transcripts


def megabytes(count: float) -> str:
    return f"{count / 1e6:,.0f} MB"


def disk(folder: Path) -> int:
    counted = subprocess.run(["du", "-sk", folder], capture_output=True, check=False)
    return int(counted.stdout.split()[0]) * 1024


def measure(testbed: Testbed, title: str, compared: dict[str, float] | None = None) -> float:
    """Returns the seconds that it took. `compared` has others' seconds, by what they are."""
    files = transcripts(testbed.history)
    raw = sum(path.stat().st_size for path in files)
    start = time.perf_counter()
    uploader_peak = 0
    heap_peak = 0
    command = testbed.command("sync", "--wait", "--json")
    with subprocess.Popen(command, env=testbed.environment, stdout=subprocess.PIPE) as sync:
        while sync.poll() is None:
            uploader_peak = max(uploader_peak, peak_memory(sync.pid))
            heap_peak = max(heap_peak, memory(testbed.server.pid, "RssAnon"))
            time.sleep(0.02)
        seconds = time.perf_counter() - start
        report = json.loads(sync.communicate()[0])
    if sync.returncode or report["quarantined"]:
        raise RuntimeError(f"the sync failed: {report}")

    table(title, "Measure", "Result")
    row("Input", f"{len(files)} files, {megabytes(raw)}")
    row("Files to searchable", f"{seconds:.1f} s, {raw / seconds / 1e6:.0f} MB/s")
    for name, theirs in (compared or {}).items():
        row(f"Time against {name}", f"{seconds / theirs:.2f} times")
    row(
        "Server's processor time, PostgreSQL aside",
        f"{processor_seconds(testbed.server.pid):.1f} s",
    )
    row("Uploader's peak memory", megabytes(uploader_peak))
    row("Server's peak heap", megabytes(heap_peak))
    row("Server's peak memory, mapped index included", megabytes(peak_memory(testbed.server.pid)))
    start = time.perf_counter()
    testbed.run("sync")
    row("A sync with nothing new", f"{(time.perf_counter() - start) * 1e3:.0f} ms")

    wait_until_quiet(testbed)
    data = testbed.folder / "data"
    sizes = {
        "archive": disk(data / "objects"),
        "database without WAL": disk(data / "postgres") - disk(data / "postgres/pg_wal"),
        "index": disk(data / "index"),
    }
    parts = ", ".join(f"{name} {megabytes(size)}" for name, size in sizes.items())
    total = sum(sizes.values())
    row("Disk", f"{megabytes(total)}, {total / raw:.1%} of the input: {parts}")
    return seconds


def wait_until_quiet(testbed: Testbed) -> None:
    """Segments are still being merged when the last of them becomes searchable."""
    before = -1.0
    while (now := processor_seconds(testbed.server.pid)) > before + 0.02:
        before = now
        time.sleep(1)
