"""The redactor alone: what it finds, what it masks in a history, and how fast."""

import json
import random
import re
import statistics
import subprocess
from collections import Counter
from collections.abc import Callable, Iterable, Iterator
from pathlib import Path

import invented_secrets
import testbed

EACH_KIND = 60
# A secret is missed if this many of its characters in a row can still be read.
READABLE = 6
MIN_RECALL = 0.99
SAMPLE = 200
MASK = re.compile(rb"\[REDACTED(?::[^\]]*)?\]\**|\*+")


def wrap(text: str) -> str:
    return json.dumps({"type": "tool_result", "content": f"$ show\n{text}\n\tdone"})


def escape_more(document: str) -> str:
    """As the encoders of PHP, Go and .NET do between them."""
    codes = {ord(character): f"\\u{ord(character):04x}" for character in "<>&+='"}
    return document.replace("/", "\\/").translate(codes)


# Each with the number of JSON documents around the text.
FORMS: dict[str, tuple[int, Callable[[str], str]]] = {
    "Plain text": (0, lambda text: text),
    "In a JSON string": (1, wrap),
    "With optional escapes (`\\/`, `\\u003d`)": (1, lambda text: escape_more(wrap(text))),
    "JSON in JSON": (2, lambda text: wrap(wrap(text))),
    "Three deep, the innermost with optional escapes": (
        3,
        lambda text: wrap(wrap(escape_more(wrap(text)))),
    ),
}


def run(documents: Iterable[bytes], is_json: bool, *flags: str) -> bytes:
    syntax = b"J" if is_json else b"T"
    framed = b"".join(syntax + document.replace(b"\0", b" ") + b"\0" for document in documents)
    return subprocess.check_output([testbed.BIN / "bench-redact", *flags], input=framed, env={})


def redacted(documents: Iterable[bytes], is_json: bool) -> list[bytes]:
    return [framed[1:] for framed in run(documents, is_json).split(b"\0")[:-1]]


def is_readable(secret: invented_secrets.Secret, masked: str, depth: int) -> bool:
    for _ in range(depth):
        masked = json.loads(masked[masked.index("{") : masked.rindex("}") + 1])["content"]
    return any(
        part[start : start + READABLE] in masked
        for part in secret.parts
        for start in range(len(part) - READABLE + 1)
    )


def measure_recall(seed: int) -> bool:
    secrets = list(invented_secrets.of_every_kind(EACH_KIND, seed))
    kinds = len({secret.kind for secret in secrets})
    testbed.table(f"Redaction: recall over {kinds} kinds", "Form", "Masked", "Recall")
    misses: Counter[str] = Counter()
    for name, (depth, form) in FORMS.items():
        outputs = redacted((form(secret.text).encode() for secret in secrets), depth > 0)
        pairs = zip(secrets, outputs, strict=True)
        missed = [
            secret.kind for secret, output in pairs if is_readable(secret, output.decode(), depth)
        ]
        misses.update(missed)
        recall_row(name, len(missed), len(secrets))
    total = len(secrets) * len(FORMS)
    recall_row("All", misses.total(), total)
    if misses:
        listed = ", ".join(f"{kind} {count}" for kind, count in misses.most_common())
        print(f"\nMissed, of {total // kinds} for each kind: {listed}")
    return 1 - misses.total() / total >= MIN_RECALL


def recall_row(name: str, missed: int, total: int) -> None:
    testbed.row(name, f"{total - missed} of {total}", f"{1 - missed / total:.2%}")


def masks(document: bytes) -> Iterator[tuple[bytes, str]]:
    """Each masked value, and a line that shows it in its place."""
    [output] = redacted([document], is_json=True)
    if output == document:
        return
    for mask in MASK.finditer(output):
        start, end = mask.span()
        if (value := document[start:end]) != mask[0]:
            shown = [output[max(start - 70, 0) : start], value[:100], output[end : end + 30]]
            yield value, "{}⟦{}⟧{}".format(*(part.decode(errors="replace") for part in shown))


def measure_history(history: Path, sample: Path | None) -> None:
    documents = [path.read_bytes() for path in testbed.transcripts(history)]
    megabytes = sum(map(len, documents)) / 1e6
    found = [list(masks(document)) for document in documents]
    counts = Counter(value for in_file in found for value, _ in in_file)
    # The clock ticks a hundred times a second.
    times = [max(float(run(documents, True, "--time")), 0.01) for _ in range(5)]
    speeds = [f"{megabytes / pick(times):.0f}" for pick in (statistics.median, max, min)]
    testbed.table("Redaction: a history", "Measure", "Result")
    testbed.row("Input", f"{len(documents)} files, {megabytes:.0f} MB")
    testbed.row("Speed on one core, median of 5", "{} MB/s ({} to {})".format(*speeds))
    testbed.row("Masks", f"{counts.total()} in {sum(map(bool, found))} files")
    testbed.row("Distinct masked values", len(counts))
    if sample:
        places = dict(mask for in_file in found for mask in in_file)
        drawn = random.Random(1).sample(sorted(places), min(SAMPLE, len(places)))
        lines = (f"{counts[value]}\t{' '.join(places[value].splitlines())}\n" for value in drawn)
        sample.touch(mode=0o600)
        sample.write_text("".join(lines))
