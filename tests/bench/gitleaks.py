"""Recall against gitleaks: of the secrets that the real program reports, how many are masked.

The secrets come from `invented_secrets`, and from any file of rules in gitleaks's format. For each
rule, values are drawn from its own pattern, so that Rookery's tables have no say in them.
"""

import importlib
import json
import os
import random
import re
import string
import subprocess
import tempfile
import tomllib
from collections import Counter, defaultdict
from collections.abc import Iterator
from pathlib import Path
from typing import Any

import invented_secrets
import redaction
import testbed
from invented_secrets import Secret

# Python's parser of regular expressions has no public name.
PARSER = importlib.import_module("re._parser")
PRINTABLE = string.ascii_letters + string.digits + string.punctuation
CATEGORIES = {
    "CATEGORY_DIGIT": string.digits,
    "CATEGORY_WORD": string.ascii_letters + string.digits + "_",
    "CATEGORY_SPACE": " ",
}
NAMED_SETTINGS = [
    "{upper}_TOKEN={value}",
    "export {upper}_KEY={value}",
    '{name}_api_key = "{value}"',
    "  {name}_secret: {value}",
    '{{"{name}Key": "{value}"}}',
    "{name} = '{value}'",
]
EACH_SETTING = 4


class Drawing:
    """Draws text that a parsed pattern matches, and notes which runs of it are random."""

    def __init__(self, source: random.Random) -> None:
        self.source = source
        self.parts: list[str] = []
        self.groups: dict[int, str] = {}

    def draw(self, nodes: Any) -> str:
        return "".join(self.draw_node(str(kind), argument) for kind, argument in nodes)

    def draw_node(self, kind: str, argument: Any) -> str:
        match kind:
            case "LITERAL":
                return chr(argument)
            case "IN":
                return self.source.choice(alphabet(argument))
            case "ANY" | "NOT_LITERAL" | "CATEGORY":
                return self.source.choice(string.ascii_letters)
            case "BRANCH":
                return self.draw(self.source.choice(argument[1]))
            case "SUBPATTERN":
                text = self.draw(argument[3])
                if argument[0]:
                    self.groups[argument[0]] = text
                return text
            case "MAX_REPEAT":
                # The shortest length that a rule accepts is seldom the one that is issued.
                minimum, maximum, repeated = argument
                count = self.source.randint(minimum, min(maximum, minimum + 24))
                self.parts.append("".join(self.draw(repeated) for _ in range(count)))
                return self.parts[-1]
            case "MIN_REPEAT":
                return "".join(self.draw(argument[2]) for _ in range(argument[0]))
        return ""


def alphabet(members: Any) -> str:
    listed = ""
    for kind, argument in members:
        match str(kind):
            case "LITERAL":
                listed += chr(argument)
            case "RANGE":
                listed += "".join(map(chr, range(argument[0], argument[1] + 1)))
            case "CATEGORY":
                listed += CATEGORIES.get(str(argument), string.ascii_letters)
    if str(members[0][0]) == "NEGATE":
        return "".join(character for character in PRINTABLE if character not in listed)
    # No issuer puts these in a token. Patterns allow them for the sake of escaped text.
    return "".join(character for character in listed if character not in "\\\r\n") or listed


def from_rule(rule: dict[str, Any], source: random.Random) -> Iterator[Secret]:
    """The rule's secret in ordinary settings, with and without the rule's keywords."""
    pattern = rule["regex"].replace("(?i)", "").replace(r"\z", "$")
    parsed = PARSER.parse(pattern.replace("[[:alnum:]]", "[a-zA-Z0-9]"))
    for setting in [*invented_secrets.SETTINGS, *NAMED_SETTINGS] * EACH_SETTING:
        drawing = Drawing(source)
        whole = drawing.draw(parsed)
        longest = max(drawing.groups.values(), key=len, default="")
        value = longest if len(longest) >= 8 and rule_has_context(whole, longest) else whole
        name = re.sub(r"\W", "_", source.choice(rule.get("keywords", ["value"])))
        if value.strip().lower().startswith(name) or name in value.lower():
            name = "service"
        text = setting.format(value, name=name, upper=name.upper(), value=value)
        yield Secret(rule["id"], text, [part for part in drawing.parts if part in value])


def rule_has_context(whole: str, group: str) -> bool:
    """Otherwise the group is only one part of the token."""
    before, _, after = whole.partition(group)
    return not before[-1:].isalnum() and not after[:1].isalnum()


def scan(secrets: list[Secret], rules: Path | None) -> dict[int, set[str]]:
    """The rules that report each secret, by its index."""
    found: dict[int, set[str]] = defaultdict(set)
    with tempfile.TemporaryDirectory(prefix="rookery-gitleaks-") as name:
        home = Path(name)
        files = home / "files"
        files.mkdir()
        for index, secret in enumerate(secrets):
            suffix = "yaml" if "kind: Secret" in secret.text else "txt"
            (files / f"{index}.{suffix}").write_text(secret.text + "\n")
        command: list[str | Path] = [os.environ["ROOKERY_BENCH_GITLEAKS"], "dir", files]
        command += ["--exit-code=0", "--no-banner", "--log-level=error"]
        command += ["--report-path", home / "report.json"]
        command += ["--config", rules.resolve()] if rules else []
        subprocess.run(command, check=True, cwd=home, env={"HOME": name})
        for finding in json.loads((home / "report.json").read_text()):
            index = int(Path(finding["File"]).stem)
            if any(part[:6] in finding["Secret"] for part in secrets[index].parts if part[5:]):
                found[index].add(finding["RuleID"])
    return found


def missed_indexes(secrets: list[Secret]) -> set[int]:
    """As a tool's result in a transcript."""
    documents = (redaction.wrap(secret.text).encode() for secret in secrets)
    outputs = redaction.redacted(documents, is_json=True)
    pairs = enumerate(zip(secrets, outputs, strict=True))
    return {n for n, (secret, output) in pairs if redaction.is_readable(secret, output.decode(), 1)}


def compare(title: str, secrets: list[Secret], rules: Path | None) -> None:
    found = scan(secrets, rules)
    missed = missed_indexes(secrets) & found.keys()
    reporting = {rule for names in found.values() for rule in names}
    masked = len(found) - len(missed)
    testbed.table(f"Redaction against gitleaks: {title}", "Measure", "Result")
    testbed.row("Secrets that gitleaks reports", f"{len(found)} of {len(secrets)}")
    testbed.row("Rules that report them", len(reporting))
    testbed.row("Of those secrets, masked", f"{masked} ({masked / len(found):.2%})")
    totals = Counter(secrets[index].kind for index in found)
    misses = Counter(secrets[index].kind for index in missed)
    if misses:
        listed = (f"{kind} {count} of {totals[kind]}" for kind, count in misses.most_common())
        print(f"\nMissed: {', '.join(listed)}")


def measure(seed: int, rule_files: list[Path]) -> None:
    invented = list(invented_secrets.of_every_kind(redaction.EACH_KIND, seed))
    compare("invented secrets, and its built-in rules", invented, None)
    for path in rule_files:
        rules = tomllib.loads(path.read_text())["rules"]
        # The others describe a file's name, or an id that goes with a secret.
        reported = [rule for rule in rules if "regex" in rule and not rule.get("skipReport")]
        source = random.Random(seed)
        secrets = [secret for rule in reported for secret in from_rule(rule, source)]
        compare(f"secrets drawn from the {len(reported)} rules of {path.name}", secrets, path)
