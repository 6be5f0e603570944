"""What a hook costs, with and without a note, in an organization of 200,000 sessions."""

import json
import os
import subprocess
import time
import uuid
from pathlib import Path
from typing import Any

from latency import summary
from testbed import Testbed, frozen, row, table

# These are parsed. Their rows are then copied in the database, which takes a minute and not an hour.
PARSED_SESSIONS = 1_000
COPIES = 199
LIVE_SESSIONS = 1_000
REPOS = 20
ERRORS = 50
HOOKS = 200
OLD_LINE = "let total = sum(items);"


def error(number: int) -> str:
    return f"error: the oven has no licence for glaze KX{1000 + number % ERRORS}"


def folder(number: int) -> str:
    return f"/gone/repo{number % REPOS}"


def write_session(history: Path, number: int) -> None:
    """It fixes an error, and edits a file that many others edit too."""
    session = str(uuid.UUID(int=number))
    edit = {
        "file_path": f"{folder(number)}/cart.rs",
        "old_string": OLD_LINE,
        "new_string": f"v{number}",
    }
    calls = [
        ("Bash", {"command": "kiln fire"}, f"Exit code 1\n{error(number)}"),
        ("Bash", {"command": "kiln register"}, ""),
        ("Bash", {"command": "kiln fire"}, "fired"),
        ("Edit", edit, "Done"),
    ]
    contents: list[tuple[str, Any]] = [("user", "Fire the pots")]
    for index, (tool, arguments, output) in enumerate(calls):
        call = f"{session}-{index}"
        result = {"tool_use_id": call, "content": output, "is_error": output.startswith("Exit")}
        contents.append(
            ("assistant", [{"type": "tool_use", "id": call, "name": tool, "input": arguments}])
        )
        contents.append(("user", [{"type": "tool_result", **result}]))
    path = history / f".claude/projects/invented/{session}.jsonl"
    path.parent.mkdir(parents=True, exist_ok=True)
    with path.open("w") as file:
        for index, (kind, content) in enumerate(contents):
            record = {
                "type": kind,
                "uuid": f"{session}.{index}",
                "sessionId": session,
                "cwd": folder(number),
            }
            message = {"role": kind, "content": content}
            print(
                json.dumps(
                    {**record, "timestamp": 1_770_000_000 + 10 * number + index, "message": message}
                ),
                file=file,
            )


def psql(testbed: Testbed) -> list[str]:
    socket = (testbed.folder / "data/postgres/postmaster.pid").read_text().splitlines()[4]
    return [
        f"{os.environ['ROOKERY_PG_BIN']}/psql",
        "-XAtq",
        "-v",
        "ON_ERROR_STOP=1",
        "-h",
        socket,
        "-U",
        "postgres",
    ]


def sql(testbed: Testbed, statements: str) -> str:
    return subprocess.check_output(
        psql(testbed), env=testbed.environment, input=statements, text=True
    ).strip()


def multiply(testbed: Testbed) -> None:
    new_id = "copy * 1000000 +"
    earlier = "- copy * interval '1 second'"
    changes = {
        "sessions": {
            "id": f"{new_id} id",
            "short_id": "short_id || copy",
            "native_id": "native_id || copy",
        },
        "blocks": {"id": f"{new_id} id", "session_id": f"{new_id} session_id"},
        "digests": {"session_id": f"{new_id} session_id"},
        "fixes": {"session_id": f"{new_id} session_id", "fixed_at": f"fixed_at {earlier}"},
        "edited_files": {"session_id": f"{new_id} session_id", "edited_at": f"edited_at {earlier}"},
    }
    for name, changed in changes.items():
        listing = "select attname from pg_attribute where attnum > 0 and attgenerated = '' and not attisdropped"
        columns = sql(testbed, f"{listing} and attrelid = '{name}'::regclass").split()
        values = ", ".join(changed.get(column, column) for column in columns)
        sql(
            testbed,
            f"""set session_replication_role = replica;
            insert into {name} ({", ".join(columns)}) overriding system value
            select {values} from {name}, generate_series(1::bigint, {COPIES}) copy""",
        )
    sql(
        testbed,
        f"""set session_replication_role = replica;
        insert into presences (session_id, org_id, device_id, presence, observed_at, expires_at)
        select id, org_id, gen_random_uuid(), 'busy', now(), now() + interval '1 hour'
        from sessions order by id limit {LIVE_SESSIONS};
        update database_run set id = gen_random_uuid();
        update fixes set listed_at = fixed_at;
        vacuum analyze; checkpoint;""",
    )


def hook(testbed: Testbed, session: str, number: int, event: dict[str, Any]) -> tuple[float, bool]:
    """Milliseconds, and whether it printed a note."""
    given = json.dumps({"session_id": session, "cwd": folder(number), **event}).encode()
    start = time.perf_counter()
    printed = testbed.run("hook", "--agent", "claude", given=given)
    return (time.perf_counter() - start) * 1e3, b"Rookery note" in printed


def failure(output: str) -> dict[str, Any]:
    call = {"tool_name": "Bash", "tool_input": {"command": "kiln fire"}}
    return {"hook_event_name": "PostToolUseFailure", **call, "error": f"Exit code 1\n{output}"}


def edit(path: str) -> dict[str, Any]:
    arguments = {"file_path": path, "old_string": OLD_LINE, "new_string": "x"}
    return {"hook_event_name": "PreToolUse", "tool_name": "Edit", "tool_input": arguments}


def measure_hooks(testbed: Testbed) -> None:
    passed = {
        "tool_name": "Bash",
        "tool_input": {"command": "make | tail"},
        "tool_response": {"stdout": "fine\n" * 40},
    }
    results: dict[str, list[tuple[float, bool]]] = {}
    for number in range(HOOKS):
        session = f"asker-{number}"
        events: dict[str, dict[str, Any]] = {
            "A session starts": {"hook_event_name": "SessionStart", "source": "startup"},
            "A command passes": {"hook_event_name": "PostToolUse", **passed},
            "A command fails, and names no cause": failure("FAIL"),
            "A file is edited that nobody else has changed": edit("till.rs"),
            "A command fails with an error that has no known fix": failure(
                "error: the clay is not dry"
            ),
            "A command fails with an error that has a known fix": failure(error(number)),
            "A file is edited that other live sessions have changed": edit("cart.rs"),
        }
        for name, event in events.items():
            results.setdefault(name, []).append(hook(testbed, session, number, event))
            # An agent takes longer than this to make its next call.
            time.sleep(0.2 if event["hook_event_name"] == "SessionStart" else 0.01)
        hook(testbed, session, number, {"hook_event_name": "SessionEnd"})
    nothing = []
    for _ in range(HOOKS):
        time.sleep(0.01)
        start = time.perf_counter()
        subprocess.check_output(["/bin/true"], env=testbed.environment, input=b"")
        nothing.append(((time.perf_counter() - start) * 1e3, False))
    results["For comparison, `/bin/true`"] = nothing
    for name, runs in results.items():
        row(
            name,
            summary([milliseconds for milliseconds, _ in runs]),
            sum(has_note for _, has_note in runs),
        )


def measure_frozen_server(testbed: Testbed) -> None:
    hook(testbed, "waiting", 0, {"hook_event_name": "SessionStart", "source": "startup"})
    time.sleep(1)
    with frozen(testbed):
        # The call before the failure, and the time that a model takes to write the next one.
        hook(testbed, "waiting", 0, edit("till.rs"))
        time.sleep(3)
        times = [hook(testbed, "waiting", 0, failure(error(number)))[0] for number in range(HOOKS)]
    row("The first such failure, if the server froze before the last call", f"{times[0]:.1f}", 0)
    row("The failures after it", summary(times[1:]), 0)
    time.sleep(5)
    with frozen(testbed):
        sudden = hook(testbed, "waiting", 0, failure(error(0)))[0]
    row("The first such failure, if the server froze since the last call", f"{sudden:.1f}", 0)


def measure(testbed: Testbed) -> None:
    for number in range(PARSED_SESSIONS):
        write_session(testbed.history, number)
    testbed.run("sync", "--wait")
    multiply(testbed)
    count = int(sql(testbed, "select count(*) from sessions"))
    table(f"Hooks, with {count:,} sessions", "Event", "ms (median / p95)", f"Notes, of {HOOKS}")
    command = testbed.command("daemon")
    with subprocess.Popen(command, env=testbed.environment, stderr=subprocess.DEVNULL) as daemon:
        try:
            time.sleep(10)
            measure_hooks(testbed)
            measure_frozen_server(testbed)
        finally:
            daemon.terminate()
