"""Finds a history's model calls from its files alone, sharing no code with Rookery."""

import json
from collections import defaultdict
from collections.abc import Iterable, Iterator
from dataclasses import dataclass
from enum import Enum
from pathlib import Path
from typing import Any

KINDS = ["input", "output", "cache_read", "cache_write"]
CLAUDE_KINDS = [
    "input_tokens",
    "output_tokens",
    "cache_read_input_tokens",
    "cache_creation_input_tokens",
]
# The count of each kind, by model.
Sums = dict[str | None, list[int]]


class Source(Enum):
    REPLY = "An ordinary reply"
    PROGRESS = "A subagent's reply, in its parent's progress records"
    RESULT = "A subagent's last reply, in its result"
    ITERATION = "An advisor, a compaction or a declined attempt"
    TOTAL = "A Codex call that only the running total has"


@dataclass
class Call:
    source: Source
    model: str | None
    counts: list[int]
    subagent: str | None = None


def records(path: Path) -> Iterator[dict[str, Any]]:
    with path.open("rb") as lines:
        for line in lines:
            try:
                record = json.loads(line)
            except ValueError:
                continue
            if isinstance(record, dict):
                yield record


def claude_counts(usage: dict[str, Any]) -> list[int]:
    return [usage.get(kind) or 0 for kind in CLAUDE_KINDS]


def claude_reports(path: Path) -> Iterator[tuple[str, Call]]:
    """Every report of a call, with the id under which it is repeated."""
    subagent_models: dict[str | None, str] = {}
    for record in records(path):
        result = record.get("toolUseResult")
        if isinstance(result, dict) and result.get("usage") and (agent := result.get("agentId")):
            model = subagent_models.get(agent, result.get("resolvedModel"))
            yield record["uuid"], Call(Source.RESULT, model, claude_counts(result["usage"]), agent)
        is_progress = record.get("type") == "progress"
        subagent = record["data"].get("agentId") if is_progress else None
        reply = record["data"].get("message") if is_progress else record
        message = reply.get("message") if isinstance(reply, dict) else None
        if not isinstance(message, dict) or not message.get("usage"):
            continue
        if message["model"] == "<synthetic>":
            continue
        subagent_models[subagent] = message["model"]
        source = Source.PROGRESS if is_progress else Source.REPLY
        key = f"{source} {message.get('id') or reply['uuid']}"
        yield key, Call(source, message["model"], claude_counts(message["usage"]), subagent)
        for index, iteration in enumerate(message["usage"].get("iterations") or []):
            model = iteration.get("model") or message["model"]
            is_other = model != message["model"] and iteration["output_tokens"] > 0
            if is_other or iteration["type"] in ("advisor_message", "compaction"):
                counts = claude_counts(iteration)
                yield f"{key} {index}", Call(Source.ITERATION, model, counts, subagent)


def claude_calls(folder: Path) -> list[Call]:
    """A reply is written once for each of its blocks, and again by every fork, under one id."""
    paths = sorted(folder.rglob("*.jsonl"))
    subagents = {path.stem.removeprefix("agent-") for path in paths}
    calls: dict[str, Call] = {}
    for path in paths:
        for key, call in claude_reports(path):
            known = calls.setdefault(key, call)
            known.counts = [max(pair) for pair in zip(known.counts, call.counts, strict=True)]
    return [call for call in calls.values() if call.subagent not in subagents]


def codex_counts(usage: dict[str, int]) -> list[int]:
    read = usage.get("cached_input_tokens", 0)
    written = usage.get("cache_write_input_tokens", 0)
    return [usage["input_tokens"] - read - written, usage["output_tokens"], read, written]


def codex_calls(path: Path) -> Iterator[Call]:
    """Codex repeats its last count until the running total moves, and includes cache in input.

    A fork starts with its parent's records. Ids are UUIDv7, so its own turns sort after its id.
    """
    thread = ""
    is_inherited = False
    model: str | None = None
    total: list[int] | None = None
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
            total = codex_counts(info["total_token_usage"])
            if total == before or is_inherited:
                continue
            last = codex_counts(info["last_token_usage"])
            yield Call(Source.REPLY, model, last)
            if before:
                missed = [
                    now - then - own for now, then, own in zip(total, before, last, strict=True)
                ]
                if min(missed) >= 0 and any(missed):
                    yield Call(Source.TOTAL, model, missed)


def calls_in(history: Path) -> list[Call]:
    calls = claude_calls(history / ".claude/projects")
    for folder in ["sessions", "archived_sessions"]:
        for path in (history / ".codex" / folder).rglob("*.jsonl"):
            calls += codex_calls(path)
    return calls


def by_model(calls: Iterable[Call]) -> Sums:
    sums: Sums = defaultdict(lambda: [0] * len(KINDS))
    for call in calls:
        sums[call.model] = [sum(pair) for pair in zip(sums[call.model], call.counts, strict=True)]
    return sums
