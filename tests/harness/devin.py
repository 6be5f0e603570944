"""Stands in for Devin's CLI: `auth status` and `acp --cloud`.

It lists the sessions in ~/devin.json, one a page, and adds each prompt to ~/SESSION.pushed. Like
the real one, it echoes a prompt and does not answer it while the turn runs.
"""

import json
import sys
from pathlib import Path
from typing import Any

HOME = Path.home()


def send(**message: Any) -> None:
    print(json.dumps({"jsonrpc": "2.0"} | message), flush=True)


def page(cursor: int) -> dict[str, Any]:
    sessions = json.loads((HOME / "devin.json").read_text())
    following = str(cursor + 1) if cursor + 1 < len(sessions) else None
    return {"sessions": sessions[cursor : cursor + 1], "nextCursor": following}


def take(session: str, text: str) -> None:
    send(id="ask", method="session/request_permission", params={})
    if "error" not in json.loads(sys.stdin.readline()):
        sys.exit("the client decided on a permission")
    with (HOME / f"{session}.pushed").open("a") as pushed:
        pushed.write(text)
    update = {"sessionUpdate": "user_message_chunk", "content": {"text": text[:20]}}
    send(method="session/update", params={"sessionId": session, "update": update})


def serve() -> None:
    while line := sys.stdin.readline():
        request = json.loads(line)
        params = request["params"]
        if request["method"] == "initialize":
            send(id=request["id"], result={"protocolVersion": 1})
        elif request["method"] == "session/list":
            send(id=request["id"], result=page(int(params.get("cursor", 0))))
        else:
            take(params["sessionId"], params["prompt"][0]["text"])


if sys.argv[1:] == ["auth", "status"]:
    print("Logged in.\n  User ID: user-ana")
elif sys.argv[1:] == ["acp", "--cloud"]:
    serve()
else:
    sys.exit("unknown arguments")
