"""The digest of a large worktree, as part of a whole `rookery flow status`."""

import statistics
import subprocess
import time

import testbed

FILES = 50_000


def measure(running: testbed.Testbed) -> None:
    worktree = running.folder / "worktree"
    for number in range(FILES):
        path = worktree / f"crate{number % 50}" / f"module{number // 50 % 50}" / f"file{number}.rs"
        path.parent.mkdir(parents=True, exist_ok=True)
        path.write_text(f"// File {number}\n" * 250)

    def run(*command: str) -> float:
        started = time.perf_counter()
        subprocess.run(
            command, cwd=worktree, env=running.environment, check=True, capture_output=True
        )
        return (time.perf_counter() - started) * 1000

    run("git", "init")
    run("git", "add", ".")
    # The cache trusts no file that has only just been written.
    time.sleep(3)
    status = running.command("flow", "status")
    testbed.table(
        f"Flow: the digest of {FILES:,} files", "`rookery flow status`", "Median", "Slowest"
    )
    testbed.row("first", f"{run(*status):.0f} ms", "")
    times = [run(*status) for _ in range(20)]
    testbed.row("unchanged", f"{statistics.median(times):.0f} ms", f"{max(times):.0f} ms")
