"""Holds `rookery usage` to an independent count of the files, and compares it with ccusage."""

import statistics
import time

import ccusage
from model_calls import KINDS, Call, Source, Sums, by_model, calls_in
from testbed import Testbed, row, table

GROUPINGS = ["model", "day", "branch", "session", "person,repo,branch,session,harness,model,day"]


def milliseconds(testbed: Testbed, *flags: str) -> float:
    def once() -> float:
        start = time.perf_counter()
        testbed.run("usage", *flags)
        return (time.perf_counter() - start) * 1e3

    return statistics.median(once() for _ in range(21))


def compare(title: str, name: str, counted: Sums, reported: Sums) -> bool:
    table(title, "Model", *KINDS, name)
    nothing = [0] * len(KINDS)
    agrees = True
    for model in sorted(counted.keys() | reported.keys(), key=str):
        ours = counted.get(model, nothing)
        theirs = reported.get(model, nothing)
        agrees &= ours == theirs
        verdict = "the same" if ours == theirs else f"DIFFERS: {theirs}"
        row(model or "(unknown)", *(f"{count:,}" for count in ours), verdict)
    return agrees


def compare_with_ccusage(testbed: Testbed, calls: list[Call]) -> None:
    """ccusage reads only the ordinary replies, so the other calls must explain the difference."""
    peer = ccusage.report(testbed)
    ordinary = by_model(call for call in calls if call.source is Source.REPLY)
    compare("Tokens of ordinary replies", "ccusage", ordinary, peer.tokens)
    table("Where the calls are recorded", "Record", "Calls", "Tokens")
    for source in Source:
        counts = [sum(call.counts) for call in calls if call.source is source]
        row(source.value, f"{len(counts):,}", f"{sum(counts):,}")
    table("Cost", "Harness", "`rookery usage`", "ccusage")
    for harness, theirs in peer.dollars.items():
        ours = testbed.json("usage", "--agent", harness)["total"]["cost_usd"] or 0
        row(harness, f"${ours:,.2f}", f"${theirs:,.2f}")


def adds_up(testbed: Testbed, by: str, total: list[int]) -> bool:
    """`total` is the count of tokens, and the cost in millionths of a dollar."""
    groups = testbed.json("usage", "--by", by)["rows"]
    return total == [
        sum(sum(group["tokens"].values()) for group in groups),
        sum(round((group["cost_usd"] or 0) * 1e6) for group in groups),
    ]


def measure(testbed: Testbed) -> bool:
    """Returns whether every count of every model agrees, and every grouping has the same total."""
    testbed.run("sync", "--wait")
    calls = calls_in(testbed.history)
    report = testbed.json("usage", "--by", "model")
    reported = {
        group["group"]["model"]: [group["tokens"][kind] for kind in KINDS]
        for group in report["rows"]
    }
    agrees = compare("Tokens by an independent count", "`rookery usage`", by_model(calls), reported)
    compare_with_ccusage(testbed, calls)

    tokens = sum(sum(call.counts) for call in calls)
    total = [tokens, round((report["total"]["cost_usd"] or 0) * 1e6)]
    title = f"Usage of {report['total']['replies']:,} replies, {tokens:,} tokens"
    table(title, "Grouped by", "Median", "Sum of the rows")
    for by in GROUPINGS:
        is_whole = adds_up(testbed, by, total)
        agrees &= is_whole
        verdict = "the total" if is_whole else "DIFFERS"
        row(by, f"{milliseconds(testbed, '--by', by):.0f} ms", verdict)
    return agrees
