"""Checks answers against the files, with a reader that shares no code with the parsers."""

import json
import random
import re
from collections.abc import Iterator
from pathlib import Path
from typing import Any

from testbed import Testbed, row, table, transcripts

DRAWS = 1000
# Text that a harness wraps in its own tags is not what a person or a model wrote.
MARKUP = re.compile(r"^\s*<[a-z]|<system-reminder>|^# AGENTS\.md")
MASK = re.compile(rb"\[REDACTED[^\]]*\]\**|\*+")


def session_id(path: Path) -> str:
    return path.stem[-36:] if path.stem.startswith("rollout-") else path.stem.removeprefix("agent-")


def strings(value: Any) -> Iterator[str]:
    if isinstance(value, str):
        yield value
    elif isinstance(value, dict | list):
        for inner in value.values() if isinstance(value, dict) else value:
            yield from strings(inner)


def content_texts(content: Any) -> Iterator[str]:
    for block in [{"text": content}] if isinstance(content, str) else content or []:
        yield from (block[key] for key in ["text", "thinking"] if block.get(key))
        if block.get("type") == "tool_use":
            yield from strings(block["input"])
        elif block.get("type") == "tool_result":
            yield from content_texts(block.get("content"))


def message_texts(record: Any) -> Iterator[str]:
    if record.get("type") in ("user", "assistant"):
        yield from content_texts(record["message"]["content"])
    elif record.get("type") == "response_item":
        item = record["payload"]
        for key in ["content", "summary", "input", "output"]:
            # An output in a JSON envelope is shown unwrapped, so its raw line is no message line.
            yield from (text for text in content_texts(item.get(key)) if not text.startswith('{"'))
        if item.get("type") == "function_call":
            yield from strings(json.loads(item["arguments"]))


def message_lines(transcript: bytes) -> list[str]:
    lines: list[str] = []
    for raw in transcript.splitlines():
        try:
            texts = list(message_texts(json.loads(raw)))
        except ValueError:
            continue
        lines += (
            line.strip() for text in texts if not MARKUP.search(text) for line in text.splitlines()
        )
    return [line for line in lines if 20 <= len(line) <= 500 and line.isprintable()]


def differs_only_by_masks(original: bytes, archived: bytes) -> bool:
    """Where the two differ, the archive has a mask."""
    if len(original) != len(archived):
        return False
    restored = bytearray(archived)
    for mask in MASK.finditer(archived):
        restored[mask.start() : mask.end()] = original[mask.start() : mask.end()]
    return restored == original


def measure(testbed: Testbed) -> bool:
    files = transcripts(testbed.history)
    draw = random.Random(1)
    short_ids = {
        session["session_id"]: session["address"]
        for session in testbed.pages("sessions", "sessions")
    }
    picks = draw.choices(files, weights=[path.stat().st_size for path in files], k=2 * DRAWS)
    identical = masked = 0
    drawn: list[tuple[Path, str]] = []
    for path in files:
        original = path.read_bytes()
        archived = testbed.run("raw", short_ids[session_id(path)])
        identical += archived == original
        masked += archived != original and differs_only_by_masks(original, archived)
        # Drawn from the masked bytes, since a line with a secret in it must not be found.
        if path in picks and (lines := message_lines(archived)):
            drawn += ((path, line) for line in draw.choices(lines, k=picks.count(path)))

    drawn = draw.sample(drawn, min(DRAWS, len(drawn)))
    missed = 0
    for path, line in drawn:
        hits = testbed.pages("hits", "grep", "-F", "--no-fold", "--include-injected", "-e", line)
        if not any(hit["session_id"] == session_id(path) and line in hit["text"] for hit in hits):
            missed += 1
            print(f"not found in {path.name}: {line}")

    table("Correctness", "Check", "Result")
    row(
        "`raw` equals the file",
        f"{identical} identical and {masked} but for masks, of {len(files)}",
    )
    row(
        "Drawn lines found by `grep -F --no-fold` in their session",
        f"{len(drawn) - missed} of {len(drawn)}",
    )
    row(
        "Files with unknown or malformed records",
        len(list(testbed.pages("sources", "diagnostics"))),
    )
    return identical + masked == len(files) and not missed
