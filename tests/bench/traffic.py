"""Transcripts and messages that keep coming, whatever fails, with a record of what was acknowledged."""

import asyncio
import json
import random
import re
import sqlite3
import threading
import time
from collections import Counter
from collections.abc import Callable, Iterator
from concurrent.futures import ThreadPoolExecutor
from contextlib import AbstractContextManager, closing, contextmanager, suppress
from pathlib import Path
from typing import Any

import bus
from fault_injection import RELAY_PORT
from generate import Writer
from testbed import Testbed
from wire import Connection

PROJECT = ".claude/projects/-invented-shop"
SENDERS = [f"sender-{letter}" for letter in "abcdefgh"]
# Nothing here reads its messages, so there must be enough inboxes of this size for all.
INBOX_SIZE = 900
# At most this many sends are tried during one fault, on average.
SENDS_PER_FAULT = 20
FAILURES = (OSError, RuntimeError, EOFError)


@contextmanager
def repeated(*steps: Callable[[], None], pause: float = 0.2) -> Iterator[None]:
    is_over = threading.Event()

    def repeat(step: Callable[[], None]) -> None:
        while not is_over.wait(pause):
            step()

    with ThreadPoolExecutor(len(steps)) as threads:
        running = [threads.submit(repeat, step) for step in steps]
        try:
            yield
        finally:
            is_over.set()
        for thread in running:
            thread.result()


class Transcripts:
    """Each is also written to `copies`, since the device's own is deleted once it is acknowledged."""

    def __init__(self, testbed: Testbed, copies: Path, seed: int) -> None:
        self.testbed = testbed
        self.writer = Writer(seed)
        self.rng = random.Random(seed)
        self.folders = [testbed.history / PROJECT, copies / PROJECT]
        for folder in self.folders:
            folder.mkdir(parents=True)
        self.live: dict[str, Iterator[str]] = {}
        self.finished: list[Path] = []
        self.final_lengths: set[int] = set()
        self.deleted: list[str] = []

    def flowing(self) -> AbstractContextManager[None]:
        return repeated(self.write, self.delete_acknowledged)

    def write(self) -> None:
        while len(self.live) < 3:
            session = self.writer.new_id()
            self.live[session] = self.writer.records(session)
        session = self.rng.choice(sorted(self.live))
        # Now and then enough for an object of its own.
        count = 150 if self.rng.random() < 0.06 else 2
        lines = "".join(next(self.live[session]) for _ in range(count)).encode().splitlines()
        records = b"".join(line + b" " * (1 - len(line) % 2) + b"\n" for line in lines)
        own = self.folders[0] / f"{session}.jsonl"
        is_last = self.rng.random() < 0.08
        if is_last:
            # The ledger's keys are hashes. So a finished file is known by its length, which is odd and its own.
            before = own.stat().st_size if own.exists() else 0
            while (length := before + len(records)) % 2 == 0 or length in self.final_lengths:
                records = records[:-1] + b" \n"
            self.final_lengths.add(length)
        for folder in self.folders:
            with (folder / own.name).open("ab") as file:
                file.write(records)
        if is_last:
            del self.live[session]
            self.finished.append(own)

    def delete_acknowledged(self) -> None:
        for ledger in (self.testbed.folder / "home").rglob("ledger.db"):
            with suppress(sqlite3.Error), closing(sqlite3.connect(ledger)) as db:
                for path in self.finished.copy():
                    query = "select 1 from sources where length = ?"
                    if db.execute(query, [path.stat().st_size]).fetchall():
                        path.unlink()
                        self.finished.remove(path)
                        self.deleted.append(path.stem)

    def words(self) -> list[str]:
        text = "".join(path.read_text()[:50_000] for path in sorted(self.folders[1].iterdir()))
        rare = [
            word for word, count in Counter(re.findall(r" ([a-z]{7,}) ", text)).items() if count < 9
        ]
        return self.rng.sample(rare, min(20, len(rare)))


class Mail:
    """Sessions send numbered messages to others, each until it is acknowledged."""

    def __init__(self, testbed: Testbed, faults: int) -> None:
        self.testbed = testbed
        inboxes = 5 + faults * SENDS_PER_FAULT // INBOX_SIZE
        self.recipients = [f"recipient-{number}x" for number in range(inboxes)]
        enrollment = testbed.folder / "home/.config/rookery/enrollment.json"
        self.credential = json.loads(enrollment.read_text())["credential"]
        self.acknowledged: list[int] = []
        self.arrivals: Counter[int] = Counter()
        asyncio.run(bus.set_policy(bus.LIMITS))
        for session in SENDERS + self.recipients:
            asyncio.run(bus.Device(self.credential, session).register())

    def post(self, session: str, path: str, request: object) -> Any:
        through_relay = Connection(self.credential, session, RELAY_PORT)
        return asyncio.run(asyncio.wait_for(through_relay.post(path, request), 30))

    @contextmanager
    def flowing(self) -> Iterator[None]:
        with repeated(self.receive):
            with repeated(self.send):
                yield
            deadline = time.monotonic() + 60
            while set(self.acknowledged) - set(self.arrivals) and time.monotonic() < deadline:
                time.sleep(0.2)

    def send(self) -> None:
        number = len(self.acknowledged)
        with suppress(*FAILURES):
            to = self.recipients[number % len(self.recipients)]
            request = {"to": to, "text": f"number {number}", "key": str(number)}
            self.post(SENDERS[number % len(SENDERS)], "/v1/bus/send", request)
            self.acknowledged.append(number)

    def receive(self) -> None:
        for recipient in self.recipients:
            self.receive_as(recipient)

    def receive_as(self, recipient: str) -> None:
        with suppress(*FAILURES):
            if batch := self.post(recipient, "/v1/bus/lease", {"instructed": True})["batch"]:
                self.arrivals.update(
                    map(int, re.findall(r"^\| number (\d+)", batch["text"], re.MULTILINE))
                )
                self.post(recipient, "/v1/bus/confirm", {"lease": batch["lease"]})

    def stored(self) -> Counter[int]:
        return Counter(number for sender in SENDERS for number in self.sent_by(sender))

    def sent_by(self, sender: str) -> Iterator[int]:
        cursor = None
        while True:
            page = self.post(sender, "/v1/bus/inbox", {"sent": True, "cursor": cursor})
            yield from (int(message["text"].split()[1]) for message in page["messages"])
            if not (cursor := page["next_cursor"]):
                return
