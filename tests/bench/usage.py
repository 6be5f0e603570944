"""Sums a history's tokens by model from the files alone, and holds `rookery usage` to that."""

import json
import statistics
import time
from collections import defaultdict
from collections.abc import Iterator
from pathlib import Path
from typing import Any

from testbed import Testbed, row, table

KINDS = ["input", "output", "cache_read", "cache_write"]
CLAUDE_KINDS = [
    "input_tokens",
    "output_tokens",
    "cache_read_input_tokens",
    "cache_creation_input_tokens",
]
# A reply's model, and its count of each kind.
Reply = tuple[str | None, list[int]]


def records(path: Path) -> Iterator[dict[str, Any]]:
    with path.open("rb") as lines:
        for line in lines:
            try:
                record = json.loads(line)
            except ValueError:
                continue
            if isinstance(record, dict):
                yield record


def claude_replies(folder: Path) -> Iterator[Reply]:
    """A reply is written once for each of its blocks, and again by every fork, under one id."""
    replies: dict[str, Reply] = {}
    for path in sorted(folder.rglob("*.jsonl")):
        for record in records(path):
            message = record.get("message")
            if record.get("type") != "assistant" or not isinstance(message, dict):
                continue
            if not message.get("usage") or message.get("model") == "<synthetic>":
                continue
            counts = [message["usage"].get(kind) or 0 for kind in CLAUDE_KINDS]
            key = message.get("id") or record["uuid"]
            model, known = replies.get(key, (message.get("model"), counts))
            replies[key] = model, [max(pair) for pair in zip(known, counts, strict=True)]
    yield from replies.values()


def codex_replies(path: Path) -> Iterator[Reply]:
    """Codex repeats its last count until the running total moves, and includes cache in input.

    A fork starts with its parent's records. Ids are UUIDv7, so its own turns sort after its id.
    """
    thread = ""
    is_inherited = False
    model: str | None = None
    total: dict[str, int] | None = None
    for record in records(path):
        kind = record.get("type")
        payload = record.get("payload")
        if not isinstance(payload, dict):
            continue
        if kind == "session_meta":
            thread = thread or payload["id"]
            is_inherited |= payload["id"] != thread
        elif kind == "turn_context" or payload.get("type") == "task_started":
            model = payload.get("model", model)
            turn = payload.get("turn_id") or ""
            is_inherited &= not (turn[14:15] == "7" and turn >= thread)
        elif payload.get("type") == "token_count" and (info := payload.get("info")):
            before = total
            total = info["total_token_usage"]
            if total != before and not is_inherited:
                last = info["last_token_usage"]
                read = last.get("cached_input_tokens", 0)
                written = last.get("cache_write_input_tokens", 0)
                yield (
                    model,
                    [last["input_tokens"] - read - written, last["output_tokens"], read, written],
                )


def expected(history: Path) -> dict[str | None, list[int]]:
    replies = list(claude_replies(history / ".claude/projects"))
    for folder in ["sessions", "archived_sessions"]:
        for path in (history / ".codex" / folder).rglob("*.jsonl"):
            replies += codex_replies(path)
    sums: dict[str | None, list[int]] = defaultdict(lambda: [0] * len(KINDS))
    for model, counts in replies:
        sums[model] = [sum(pair) for pair in zip(sums[model], counts, strict=True)]
    return sums


def milliseconds(testbed: Testbed, *flags: str) -> float:
    def once() -> float:
        start = time.perf_counter()
        testbed.run("usage", *flags)
        return (time.perf_counter() - start) * 1e3

    return statistics.median(once() for _ in range(21))


def measure(testbed: Testbed) -> bool:
    """Returns whether every count of every model agrees."""
    testbed.run("sync", "--wait")
    ours = expected(testbed.history)
    report = testbed.json("usage", "--by", "model")
    theirs = {
        group["group"]["model"]: [group["tokens"][kind] for kind in KINDS]
        for group in report["rows"]
    }
    table("Tokens by an independent count", "Model", *KINDS, "`rookery usage`")
    nothing = [0] * len(KINDS)
    agrees = True
    for model in sorted(ours.keys() | theirs.keys(), key=str):
        counted = ours.get(model, nothing)
        reported = theirs.get(model, nothing)
        agrees &= counted == reported
        verdict = "the same" if counted == reported else f"DIFFERS: {reported}"
        row(model or "(unknown)", *(f"{count:,}" for count in counted), verdict)
    total = sum(map(sum, ours.values()))
    agrees &= total == sum(report["total"]["tokens"].values())

    table(
        f"Usage of {report['total']['replies']:,} replies, {total:,} tokens", "Grouped by", "Median"
    )
    for by in ["model", "day", "person,repo,harness,model,day"]:
        row(by, f"{milliseconds(testbed, '--by', by):.0f} ms")
    return agrees
