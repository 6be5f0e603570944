"""Trusts every hook in a test's scratch home, through Codex's own app server.

Usage: trust_codex_hooks.py CODEX
"""

import json
import os
import subprocess
import sys
from typing import Any


def ask(codex: "subprocess.Popen[str]", method: str, params: dict[str, Any]) -> Any:
    assert codex.stdin and codex.stdout
    codex.stdin.write(json.dumps({"id": method, "method": method, "params": params}) + "\n")
    codex.stdin.flush()
    answer = next(each for each in map(json.loads, codex.stdout) if each.get("id") == method)
    assert "error" not in answer, answer
    return answer["result"]


def main() -> None:
    pipe = subprocess.PIPE
    with subprocess.Popen([sys.argv[1], "app-server"], stdin=pipe, stdout=pipe, text=True) as codex:
        try:
            ask(codex, "initialize", {"clientInfo": {"name": "rookery-tests", "version": "0"}})
            [found] = ask(codex, "hooks/list", {"cwds": [os.getcwd()]})["data"]
            assert found["hooks"] and not found["warnings"] and not found["errors"], found
            grants = {hook["key"]: {"trusted_hash": hook["currentHash"]} for hook in found["hooks"]}
            edit = {"keyPath": "hooks.state", "mergeStrategy": "upsert", "value": grants}
            ask(codex, "config/batchWrite", {"edits": [edit]})
        finally:
            codex.terminate()


if __name__ == "__main__":
    main()
