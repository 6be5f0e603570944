"""A few months of one squad's sessions. The people, repositories and events are invented.

Prose and tool output are cut from a given history, so that words are as common as they really are.
"""

import json
import random
import subprocess
import time
import uuid
from collections.abc import Iterator
from contextlib import suppress
from itertools import islice
from pathlib import Path
from typing import Any

from testbed import transcripts
from verify import content_texts

SESSIONS = 2_000
MESSAGES_EACH = 100
REPOS = ["squad0-shop", "squad0-api", "squad0-tools"]
DAYS = 120
MODELS = ["claude-sonnet-4-5", "claude-opus-4-1", "claude-haiku-4-5"]
# Every repository has files of these names.
COMMON_FILES = ["README.md", "src/main.rs", "src/cart/mod.rs", "src/lib.rs", "Cargo.toml"]
ERRORS = 50
MEAN_PROSE_BYTES = 250
MEAN_OUTPUT_BYTES = 450


def error(number: int) -> str:
    return f"error: the oven has no licence for glaze KX{1000 + number % ERRORS}"


def write_pools(history: Path, folder: Path) -> tuple[Path, Path]:
    """What people and agents wrote in a history's Claude Code files, and what their tools printed."""
    pools = folder / "prose.txt", folder / "output.txt"
    with (
        pools[0].open("w", errors="ignore") as prose,
        pools[1].open("w", errors="ignore") as output,
    ):
        for line in (line for path in transcripts(history) for line in path.open("rb")):
            with suppress(ValueError, KeyError, TypeError):
                content = json.loads(line)["message"]["content"]
                for block in [{"text": content}] if isinstance(content, str) else content:
                    pool = output if block.get("type", "").startswith("tool_") else prose
                    pool.writelines(f"{text}\n" for text in content_texts([block]))
    return pools


def git(checkout: Path, *arguments: str) -> None:
    identity = ["-c", "user.name=Bench", "-c", "user.email=a@bench.test"]
    environment = {"PATH": "/usr/bin:/bin", "HOME": str(checkout.parent)}
    subprocess.run(["git", "-C", checkout, *identity, *arguments], env=environment, check=True)


class Squad:
    def __init__(self, checkouts: Path, pools: tuple[Path, Path]) -> None:
        self.random = random.Random(20)
        self.checkouts = [checkouts / name for name in REPOS]
        self.prose, self.output = (pool.read_text() for pool in pools)
        for checkout in self.checkouts:
            checkout.mkdir(parents=True)
            git(checkout, "init", "-q")
            git(checkout, "remote", "add", "origin", f"https://git.example/acme/{checkout.name}")

    def text(self, pool: str, mean: int) -> str:
        length = 20 + int(self.random.expovariate(1 / mean))
        start = self.random.randrange(len(pool) - length)
        return pool[start : start + length].strip() or "Done"

    def path(self, checkout: Path) -> str:
        if self.random.random() < 0.3:
            return f"{checkout}/{self.random.choice(COMMON_FILES)}"
        return f"{checkout}/src/part{int(self.random.paretovariate(0.5)) % 5_000}.rs"

    def calls(self, checkout: Path) -> Iterator[tuple[str, dict[str, str], str]]:
        """Each call's tool, input and output, without end."""
        while True:
            choice = self.random.random()
            if choice < 0.01:
                failed = f"Exit code 1\n{error(self.random.randrange(ERRORS))}"
                yield "Bash", {"command": "kiln fire"}, failed
                yield "Bash", {"command": "kiln register"}, ""
                yield "Bash", {"command": "kiln fire"}, "fired"
            elif choice < 0.2:
                old, new = (self.text(self.output, 80) for _ in range(2))
                edit = {"file_path": self.path(checkout), "old_string": old, "new_string": new}
                yield "Edit", edit, "The file has been updated."
            elif choice < 0.6:
                output = self.text(self.output, MEAN_OUTPUT_BYTES)
                yield "Read", {"file_path": self.path(checkout)}, output
            else:
                command = f"rg --line-number item{self.random.randrange(100_000)}"
                yield "Bash", {"command": command}, self.text(self.output, MEAN_OUTPUT_BYTES)

    def contents(self, session: str, checkout: Path, steps: int) -> Iterator[tuple[str, Any]]:
        for step, (tool, arguments, output) in enumerate(islice(self.calls(checkout), steps)):
            if step % 8 == 0:
                yield "user", self.text(self.prose, MEAN_PROSE_BYTES)
            call = {"type": "tool_use", "id": f"{session}-{step}", "name": tool, "input": arguments}
            said = {"type": "text", "text": self.text(self.prose, MEAN_PROSE_BYTES)}
            yield "assistant", [said, call]
            result = {"tool_use_id": call["id"], "content": output}
            yield "user", [{"type": "tool_result", "is_error": output[:4] == "Exit", **result}]

    def write_session(self, history: Path, number: int) -> None:
        session = str(uuid.UUID(int=self.random.getrandbits(128), version=4))
        checkout = self.checkouts[number % len(REPOS)]
        start = time.time() - 3_600 - DAYS * 86_400 * (1 - number / SESSIONS)
        # Most sessions are short, and a few are very long. A step is a little over three messages.
        steps = 1 + int(self.random.lognormvariate(-0.5, 1) * MESSAGES_EACH / 3.05)
        head = {"sessionId": session, "cwd": str(checkout), "gitBranch": f"task-{number // 4}"}
        model = self.random.choice(MODELS)
        path = history / f".claude/projects/{checkout.name}/{session}.jsonl"
        path.parent.mkdir(parents=True, exist_ok=True)
        with path.open("w") as file:
            for index, (role, content) in enumerate(self.contents(session, checkout, steps)):
                message = {"role": role, "content": content}
                if role == "assistant":
                    usage = {"output_tokens": 200, "cache_read_input_tokens": 20_000 + 500 * index}
                    message |= {"id": f"{session}-{index}", "model": model, "usage": usage}
                at = time.strftime("%FT%TZ", time.gmtime(start + 5 * index))
                record = {"type": role, "uuid": f"{session}.{index}", "timestamp": at, **head}
                print(json.dumps({**record, "message": message}), file=file)

    def write(self, history: Path) -> None:
        for number in range(SESSIONS):
            self.write_session(history, number)
