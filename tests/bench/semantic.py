"""Semantic search: how long embedding takes, what it finds, and how long a question takes."""

import json
import os
import time
from pathlib import Path
from typing import Any

from latency import summary
from testbed import Testbed, processor_seconds, row, started, table

EMBEDDER = "sentence-transformers/all-MiniLM-L6-v2"
RERANKER = "cross-encoder/ms-marco-MiniLM-L6-v2"


def embed(testbed: Testbed) -> None:
    testbed.run("sync", "--wait")
    start = time.perf_counter()
    used = processor_seconds(testbed.server.pid)
    while (coverage := testbed.json("status")["semantic"])["embedded"] < coverage["sessions"]:
        if coverage["failure"]:
            raise RuntimeError(coverage["failure"])
        time.sleep(5)
    table("Embedding, once all is searchable by words", "Sessions", "Seconds", "Processor seconds")
    used = processor_seconds(testbed.server.pid) - used
    row(coverage["sessions"], f"{time.perf_counter() - start:.0f}", f"{used:.0f}")


def ask(testbed: Testbed, name: str, questions: list[Any], *flags: str) -> None:
    testbed.run("search", "the first question loads the vectors")
    times = []
    top_five = []
    first = []
    paraphrases = []
    for question in questions:
        start = time.perf_counter()
        answer = testbed.json("search", question["question"], *flags)
        times.append((time.perf_counter() - start) * 1e3)
        answers = [session["session_id"] in question["sessions"] for session in answer["sessions"]]
        top_five.append(any(answers[:5]))
        first.append(any(answers[:1]))
        if question["type"] == "paraphrase":
            paraphrases.append(top_five[-1])
    shares = (
        f"{sum(outcomes) / len(outcomes):.1%}" if outcomes else ""
        for outcomes in [top_five, first, paraphrases]
    )
    row(name, *shares, summary(times))


def measure(folder: Path, history: Path, path: Path) -> None:
    questions = [json.loads(line) for line in path.read_text().splitlines()]
    models = Path(os.environ["ROOKERY_BENCH_MODELS"])
    flags = ["--embedding-model", str(models / EMBEDDER)]
    with started(folder, history, *flags, "--embedding-threads", str(os.cpu_count())) as testbed:
        embed(testbed)
        columns = ["In the top five", "First", "Paraphrases in the top five", "ms (median / p95)"]
        table("Semantic search", "Search", *columns)
        ask(testbed, "By words (`--lexical`)", questions, "--lexical")
        ask(testbed, "By words and meaning", questions)
    with started(folder, history, *flags, "--rerank-model", str(models / RERANKER)) as testbed:
        ask(testbed, "With the cross-encoder", questions)
