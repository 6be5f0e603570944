"""Semantic search: how long embedding takes, what it finds, and how long a question takes."""

import json
import os
import time
from pathlib import Path
from typing import Any

from latency import summary
from rig import Rig, processor_seconds, row, started, table

EMBEDDER = "sentence-transformers/all-MiniLM-L6-v2"
RERANKER = "cross-encoder/ms-marco-MiniLM-L6-v2"


def embed(rig: Rig) -> None:
    rig.run("sync", "--wait")
    start, used = time.perf_counter(), processor_seconds(rig.server.pid)
    while (coverage := rig.json("status")["semantic"])["embedded"] < coverage["sessions"]:
        if coverage["failure"]:
            raise RuntimeError(coverage["failure"])
        time.sleep(5)
    table("Embedding, once all is searchable by words", "Sessions", "Seconds", "Processor seconds")
    used = processor_seconds(rig.server.pid) - used
    row(coverage["sessions"], f"{time.perf_counter() - start:.0f}", f"{used:.0f}")


def ask(rig: Rig, name: str, questions: list[Any], *flags: str) -> None:
    rig.run("search", "the first question loads the vectors")
    times, top_five, first, paraphrases = [], [], [], []
    for it in questions:
        start = time.perf_counter()
        answer = rig.json("search", it["question"], *flags)
        times.append((time.perf_counter() - start) * 1e3)
        answers = [session["session_id"] in it["sessions"] for session in answer["sessions"]]
        top_five.append(any(answers[:5]))
        first.append(any(answers[:1]))
        if it["type"] == "paraphrase":
            paraphrases.append(top_five[-1])
    shares = (f"{sum(it) / len(it):.1%}" if it else "" for it in [top_five, first, paraphrases])
    row(name, *shares, summary(times))


def measure(folder: Path, history: Path, path: Path) -> None:
    questions = [json.loads(line) for line in path.read_text().splitlines()]
    models = Path(os.environ["ROOKERY_BENCH_MODELS"])
    flags = ["--embedding-model", str(models / EMBEDDER)]
    with started(folder, history, *flags, "--embedding-threads", str(os.cpu_count())) as rig:
        embed(rig)
        columns = ["In the top five", "First", "Paraphrases in the top five", "ms (median / p95)"]
        table("Semantic search", "Search", *columns)
        ask(rig, "By words (`--lexical`)", questions, "--lexical")
        ask(rig, "By words and meaning", questions)
    with started(folder, history, *flags, "--rerank-model", str(models / RERANKER)) as rig:
        ask(rig, "With the cross-encoder", questions)
