"""Replays the history's failed commands in time order. Each is asked about with `--until`."""

import json
from collections.abc import Iterator
from dataclasses import dataclass
from pathlib import Path
from typing import Any

from testbed import Testbed, row, table

# Model-labelled samples of the corpus's failures. They hold ids, and none of its text.
LABELS = Path(__file__).with_name("recall_labels")
# A call's options stand below its command.
OPTIONS = (
    "description:",
    "max_output_tokens:",
    "timeout:",
    "timeout_ms:",
    "workdir:",
    "yield_time_ms:",
)


@dataclass
class Failure:
    session: str
    number: int
    time: str
    command: str
    output: str


def failures_in(testbed: Testbed, session: dict[str, Any]) -> Iterator[Failure]:
    commands = {}
    for message in testbed.pages("messages", "read", session["address"]):
        if message.get("is_command"):
            lines = message["text"].split("\n")
            # One of Codex's programs is followed by the commands that it ran.
            shown = lines[-1:] if message["tool"] == "exec" else lines
            commands[message["address"]] = "\n".join(
                line for line in shown if not line.startswith(OPTIONS)
            )
        elif (
            message.get("failed") and message.get("call") in commands and not message.get("copied")
        ):
            number = int(message["address"].split("/")[1])
            command = commands[message["call"]]
            yield Failure(session["session_id"], number, message["time"], command, message["text"])


def fixing_session(testbed: Testbed, failure: Failure) -> str | None:
    """The session that a note would point to. A hook leaves out its own session's fixes."""
    if not failure.command.strip():
        return None
    asking = Testbed(testbed.folder, testbed.history, testbed.server, failure.session)
    arguments = [
        "--json",
        "recall",
        f"--command={failure.command[:100_000]}",
        "--until",
        failure.time,
    ]
    fixes = json.loads(asking.run(*arguments, given=failure.output.encode()))["fixes"]
    return str(fixes[0]["session_id"]) if fixes else None


def score(name: str, cases: list[tuple[str | None, list[str]]]) -> None:
    """Each case is the session that was named, and those that are labelled as having the fix."""
    notes = sum(named is not None for named, _ in cases)
    right = sum(named in fixed_in for named, fixed_in in cases)
    fixable = sum(bool(fixed_in) for _, fixed_in in cases)
    noted = sum(named is not None and bool(fixed_in) for named, fixed_in in cases)
    shares = [(right, notes), (noted, fixable), (right, fixable)]
    row(
        name,
        len(cases),
        *(f"{part} of {whole}, {part / max(whole, 1):.1%}" for part, whole in shares),
    )


def lines_of(path: Path) -> list[Any]:
    return [json.loads(line) for line in path.read_text().splitlines()]


def measure(testbed: Testbed, given: Path) -> None:
    sessions = [session for session in testbed.pages("sessions", "sessions") if session["failures"]]
    failures = [failure for session in sessions for failure in failures_in(testbed, session)]
    failures.sort(key=lambda failure: failure.time)
    named = {
        (failure.session, failure.number): fixing_session(testbed, failure) for failure in failures
    }
    noted = [case for case, session in named.items() if session]
    table("Replay", "Measure", "Result")
    row("Failed commands", len(failures))
    row("Those with a known fix", len(noted))
    row("Sessions that would get a note", len({session for session, _ in noted}))

    columns = ["Notes that are right", "Fixable failures with a note", "With a right note"]
    table("Known fixes", "Labels", "Cases", *columns)
    cases = []
    for case in lines_of(given):
        failure = Failure(case["session"], 0, case["time"], case["command"], case["output"])
        cases.append((fixing_session(testbed, failure), case["fixed_in"]))
    score(given.name, cases)
    for path in sorted(LABELS.glob("*.jsonl")):
        labels = lines_of(path)
        score(
            path.stem,
            [(named.get((case["session"], case["message"])), case["fixed_in"]) for case in labels],
        )
