"""Invented history, for when none is given. The same seed gives the same bytes."""

import itertools
import json
import random
import string
import uuid
from collections.abc import Iterator
from datetime import UTC, datetime, timedelta
from pathlib import Path

COMMON = ["the", "error", "test", "return", "func", "file", "TODO", "why", "failed", "commit"]


class Writer:
    def __init__(self, seed: int) -> None:
        self.random = random.Random(seed)
        invented = (
            "".join(self.random.choices(string.ascii_lowercase, k=3 + n % 8)) for n in range(50_000)
        )
        words = COMMON + list(invented)
        # Word frequencies fall off as in natural text, and lines recur as in tool output.
        weights = list(itertools.accumulate(1 / rank for rank in range(1, len(words) + 1)))
        self.lines = [
            " ".join(self.random.choices(words, cum_weights=weights, k=9)) for _ in range(200_000)
        ]

    def text(self, lines: int) -> str:
        start = self.random.randrange(len(self.lines) - lines)
        return "\n".join([f"{self.random.getrandbits(40):x}", *self.lines[start : start + lines]])

    def new_id(self) -> str:
        return str(uuid.UUID(int=self.random.getrandbits(128), version=4))

    def records(self, session: str) -> Iterator[str]:
        """Claude Code turns without end, with the mirrored results that real files have."""
        now = datetime(2026, 1, 1, tzinfo=UTC) + timedelta(hours=self.random.randrange(6000))
        while True:
            call = self.new_id()
            output = self.text(self.random.choice([2, 5, 20, 120]))
            use = {
                "type": "tool_use",
                "id": call,
                "name": "Bash",
                "input": {"command": self.text(1)},
            }
            result = {"type": "tool_result", "tool_use_id": call, "content": output}
            turn = [
                ("user", self.text(1), {}),
                ("assistant", [{"type": "text", "text": self.text(4)}, use], {}),
                ("user", [result], {"toolUseResult": {"stdout": output, "original": output}}),
            ]
            for role, content, extra in turn:
                now += timedelta(seconds=5)
                message = {
                    "id": self.new_id(),
                    "role": role,
                    "content": content,
                    "usage": {"output_tokens": 50},
                }
                head = {
                    "type": role,
                    "uuid": self.new_id(),
                    "sessionId": session,
                    "cwd": "/invented/shop",
                }
                yield (
                    json.dumps({**head, "timestamp": now.isoformat(), "message": message, **extra})
                    + "\n"
                )

    def session(self, history: Path, size: int) -> Path:
        session = self.new_id()
        path = history / ".claude/projects/-invented-shop" / f"{session}.jsonl"
        path.parent.mkdir(parents=True, exist_ok=True)
        with path.open("w") as file:
            for record in self.records(session):
                size -= file.write(record)
                if size <= 0:
                    return path
        return path


def history(folder: Path, files: int) -> None:
    writer = Writer(seed=1)
    for _ in range(files):
        writer.session(folder, 1_000_000)


def giant(folder: Path) -> None:
    """One file of 2 GB, which ends with a line of 30 MB and a line of 100 MB."""
    writer = Writer(seed=2)
    with writer.session(folder, 1_870_000_000).open("a") as file:
        for megabytes in [30, 100]:
            file.write(
                f'{{"type":"user","uuid":"long-{megabytes}","message":{{"role":"user","content":"'
            )
            for _ in range(megabytes):
                file.write(json.dumps(writer.text(20_000))[1:1_000_000].rstrip("\\"))
            file.write('"}}\n')
