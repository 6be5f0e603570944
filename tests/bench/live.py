"""The daemon and hooks: freshness, a hook's cost, and the cost of sitting idle."""

import json
import shutil
import subprocess
import time
from pathlib import Path

from generate import Writer
from latency import summary
from testbed import BIN, Testbed, memory, processor_seconds, row, table

FILES = 10_000
APPENDS = 100
HOOKS = 300
# Two sweeps.
IDLE_SECONDS = 120


def freshness(testbed: Testbed, path: Path) -> list[float]:
    """From a write to the end of the first grep that finds it, polling with whole processes."""
    times = []
    for _ in range(APPENDS):
        marker = f"marker{time.time_ns()}x"
        message = {"id": marker, "content": marker, "usage": {"output_tokens": 5}}
        record = {"type": "assistant", "uuid": marker, "message": message}
        start = time.perf_counter()
        with path.open("a") as file:
            file.write(json.dumps(record) + "\n")
        while not testbed.json("grep", "-F", marker)["hits"]:
            time.sleep(0.005)
        times.append((time.perf_counter() - start) * 1e3)
        time.sleep(0.1)
    return times


def hook_times(testbed: Testbed, path: Path) -> list[float]:
    times = []
    for number in range(HOOKS):
        name = ["UserPromptSubmit", "PreToolUse", "PostToolUse"][number % 3]
        event = {"hook_event_name": name, "session_id": path.stem, "transcript_path": str(path)}
        hook = testbed.command("hook", "--agent", "claude")
        start = time.perf_counter()
        subprocess.run(hook, env=testbed.environment, input=json.dumps(event).encode(), check=True)
        times.append((time.perf_counter() - start) * 1e3)
        time.sleep(0.01)
    return times


def measure(testbed: Testbed) -> None:
    writer = Writer(seed=3)
    paths = [writer.session(testbed.history, 3000) for _ in range(FILES)]
    table(f"The daemon, over {FILES:,} files", "Measure", "Result")
    command = testbed.command("daemon")
    with subprocess.Popen(command, env=testbed.environment, stderr=subprocess.DEVNULL) as daemon:
        try:
            while testbed.json("status")["files"]["searchable"] < FILES:
                time.sleep(5)
            row("Append to searchable, ms (median / p95)", summary(freshness(testbed, paths[0])))
            row("A hook, whole process, ms (median / p95)", summary(hook_times(testbed, paths[0])))
            time.sleep(5)
            before = processor_seconds(daemon.pid)
            start = time.perf_counter()
            time.sleep(IDLE_SECONDS)
            share = (processor_seconds(daemon.pid) - before) / (time.perf_counter() - start)
            row("Idle, share of a core", f"{share:.2%}")
            row("Idle, resident memory", f"{memory(daemon.pid, 'VmRSS') / 1e6:.1f} MB")
        finally:
            daemon.terminate()
    stripped = shutil.copy(BIN / "rookery", testbed.folder)
    subprocess.run(["strip", stripped], check=True)
    row("`rookery`, stripped", f"{Path(stripped).stat().st_size / 1e6:.1f} MB")
