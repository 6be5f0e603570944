"""Compares the repository that Rookery gives each session with the one that it came from."""

import csv
from collections import Counter, defaultdict
from pathlib import Path

from testbed import Testbed, row, table


def true_repos(sources: Path, session_ids: set[str]) -> dict[str, str]:
    """A file's name ends in the id of its session."""
    truth = {}
    with sources.open(newline="") as lines:
        for source in csv.DictReader(lines, delimiter="\t"):
            parts = Path(source["file"]).stem.split("-")
            endings = ("-".join(parts[start:]) for start in range(len(parts)))
            if session_id := next((ending for ending in endings if ending in session_ids), None):
                truth[session_id] = source["repo"].lower()
    return truth


def measure(testbed: Testbed, sources: Path) -> None:
    """A session is wrongly merged if most of its group came from another repository."""
    testbed.run("sync", "--wait")
    names = {
        session["session_id"]: session.get("repo") or session.get("cwd") or ""
        for session in testbed.pages("sessions", "sessions")
    }
    truth = true_repos(sources, set(names))
    groups: dict[str, Counter[str]] = defaultdict(Counter)
    for session_id, repo in truth.items():
        groups[names[session_id]][repo] += 1
    majority = {name: members.most_common(1)[0][0] for name, members in groups.items()}

    table("Sessions by repository", "Repository", "Sessions", "`--repo` finds", "Others", "Groups")
    found_in_all = 0
    for repo, count in sorted(Counter(truth.values()).items()):
        is_named = any(name.endswith(f"/{repo}") for name in names.values())
        listed = testbed.pages("sessions", "sessions", "--repo", repo) if is_named else iter([])
        found = Counter(truth.get(session["session_id"]) == repo for session in listed)
        found_in_all += found[True]
        row(repo, count, found[True], found[False], Counter(majority.values())[repo])

    table("Sessions outside their repository's group", "Group", "Came from", "Sessions")
    for name, members in sorted(groups.items()):
        for repo, count in members.items():
            if not name.endswith(f"/{repo}"):
                row(name, repo, count)

    merged = sum(majority[names[session_id]] != repo for session_id, repo in truth.items())
    table("Repositories", "Measure", "Value")
    row("Repositories", len(set(truth.values())))
    row("Groups of sessions", len(groups))
    row("Rows of `usage --by repo`", len(testbed.json("usage", "--by", "repo")["rows"]))
    row("Sessions that `--repo` finds", f"{found_in_all} of {len(truth)}")
    row("Sessions wrongly merged", merged)
