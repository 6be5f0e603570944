"""Generates an organization of squads, each with 10 people, 3 repositories and 2,000 sessions.

One squad's transcripts are uploaded and parsed. The other squads are copies of its rows, with their
own people, repositories and text, which takes minutes where uploading would take hours. Their
archived bytes are left out. Half of all sessions are private.
"""

import asyncio
import shutil
import subprocess
import time
from pathlib import Path

import bus
import ingest
import squad_history
import testbed
from notes import psql, sql
from testbed import BIN, Testbed

PEOPLE_EACH = 10
# The ids of copies begin here. They rise with time, as do those of sessions that are uploaded live.
FIRST_ID = 100_000


def own(column: str) -> str:
    return f"replace({column}, 'squad0-', 'squad' || squad || '-')"


# For each table that is copied, the values that differ from those of the original row `o`.
NEW_SESSION = {"session_id": "new_id"}
CHANGES = {
    "sessions": {
        "id": "new_id",
        "short_id": "o.short_id || squad",
        "native_id": "md5(o.native_id || squad)::uuid::text",
        "stamp": "new_id",
        **dict.fromkeys(["owner_id", "trust_group", "device_id"], "person"),
        **{column: own(column) for column in ["repo", "recorded_repo", "cwd"]},
    },
    "places": NEW_SESSION
    | {
        column: own(column)
        for column in ["directory", "resolved", "worktree", "checkout", "remote", "repo"]
    },
    "sources": NEW_SESSION | {"id": "new_id", "device_id": "person", "key": "key || squad"},
    "message_keys": NEW_SESSION,
    "digests": NEW_SESSION,
    "named_paths": NEW_SESSION,
    "replies": NEW_SESSION | {"key": "key # squad", "directory": own("directory")},
    "daily_replies": NEW_SESSION | {"directory": own("directory")},
    "clues": NEW_SESSION,
    "fixes": NEW_SESSION | {"listed_at": "fixed_at"},
    "edited_files": NEW_SESSION,
}


def add_people(running: Testbed, squads: int) -> None:
    """A person's first trust group has their own id. Here their device has it too."""
    sql(
        running,
        f"""set session_replication_role = replica;
        create table people as
            select number, gen_random_uuid() as id from generate_series(1, {squads * PEOPLE_EACH - 1}) number;
        insert into users (id, org_id, email, role, password_hash)
            select p.id, o.id, 'person' || number || '@bench.test', 'member', '' from people p, orgs o;
        insert into trust_groups (id, org_id, user_id) select p.id, o.id, p.id from people p, orgs o;
        insert into devices (id, org_id, user_id, name, trust_group)
            select p.id, o.id, p.id, 'laptop', p.id from people p, orgs o;
        create table ranks as select id, row_number() over (order by started_at) as rank from sessions;
        create table copies as
            select r.id as original, squad, {FIRST_ID} + rank * {squads} + squad as new_id, p.id as person
            from ranks r, generate_series(1, {squads - 1}) squad, people p
            where p.number = squad * {PEOPLE_EACH} + rank % {PEOPLE_EACH};
        update sessions s set stamp = {FIRST_ID} + rank * {squads},
            agent = case when rank % 7 < 2 then 'codex' else agent end,
            visibility = case when rank / {PEOPLE_EACH} % 2 = 0 then 'owner' else visibility end,
            kept_private = rank / {PEOPLE_EACH} % 2 = 0
            from ranks r where r.id = s.id;
        update sessions s set owner_id = p.id, trust_group = p.id, device_id = p.id
            from ranks r, people p where r.id = s.id and p.number = rank % {PEOPLE_EACH};
        analyze;""",
    )


def copy_rows(running: Testbed) -> None:
    for name, changed in CHANGES.items():
        listing = "select attname from pg_attribute where attnum > 0 and attgenerated = '' and not attisdropped"
        columns = sql(running, f"{listing} and attrelid = '{name}'::regclass").split()
        values = ", ".join(changed.get(column, f"o.{column}") for column in columns)
        session = "id" if name == "sessions" else "session_id"
        sql(
            running,
            f"""set session_replication_role = replica; set work_mem = '256MB';
            insert into {name} ({", ".join(columns)}) overriding system value
            select {values} from {name} o join copies on original = o.{session}
            order by {"o.key, " if name in ("replies", "clues") else ""}new_id""",
        )


def copy_blocks(running: Testbed, pools: tuple[Path, Path]) -> None:
    columns = "first_number, last_number, is_full, body"
    rows = f"""select org_id, new_id, {columns} from (select * from copies order by new_id) copies,
        lateral (select * from blocks where session_id = original order by first_number offset 0) own"""
    commands = [
        [*psql(running), "-c", f"copy ({rows}) to stdout (format binary)"],
        [str(BIN / "bench-vary-blocks"), *map(str, pools)],
        [
            *psql(running),
            *["-c", "set session_replication_role = replica"],
            *["-c", f"copy blocks (org_id, session_id, {columns}) from stdin (format binary)"],
        ],
    ]
    steps: list[subprocess.Popen[bytes]] = []
    for command in commands:
        given = steps[-1].stdout if steps else None
        step = subprocess.Popen(
            command, env=running.environment, stdin=given, stdout=subprocess.PIPE
        )
        steps.append(step)
    if any(step.wait() for step in reversed(steps)):
        raise RuntimeError("the blocks could not be copied")


def finish(running: Testbed) -> None:
    sql(
        running,
        """set session_replication_role = replica;
        insert into chunks (org_id, source_id, generation, start, length, stored_bytes, object)
            select org_id, id, generation, 0, length, length / 5, gen_random_uuid()
            from sources where id in (select new_id from copies);
        insert into archive_sizes
            select org_id, coalesce(person, org_id), sum(stored_bytes)
            from chunks join copies on new_id = source_id group by org_id, rollup (person);
        select setval(pg_get_serial_sequence(name, 'id'), (select max(new_id) from copies))
            from unnest(array['sessions', 'sources']) name;
        drop table people, ranks, copies;
        vacuum analyze; checkpoint;""",
    )


def write_squad(folder: Path, source: Path) -> tuple[Path, Path]:
    """Writes the squad's transcripts and checkouts. Returns the files that their text is cut from."""
    folder.mkdir(parents=True)
    pools = squad_history.write_pools(source, folder)
    squad_history.Squad(folder / "checkouts", pools).write(folder / "history")
    return pools


def generate(folder: Path, squad: Path, pools: tuple[Path, Path], squads: int) -> float:
    """Returns the seconds in which the index was built."""
    with testbed.started(folder, squad / "history") as running:
        # With a quota, every upload has to know the size of the archive.
        asyncio.run(bus.set_policy({"org_quota_bytes": 10**13, "user_quota_bytes": 10**11}))
        running.run("sync", "--wait")
        ingest.wait_until_quiet(running)
        # Otherwise the server would index the copies while they are half made.
        with testbed.frozen(running):
            add_people(running, squads)
            copy_rows(running)
            copy_blocks(running, pools)
            finish(running)
            sql(running, "update orgs set counter = (select max(stamp) from sessions)")
    shutil.rmtree(folder / "data/index")
    start = time.perf_counter()
    with testbed.started(folder, folder / "history") as running:
        seconds = time.perf_counter() - start
        ingest.wait_until_quiet(running)
    return seconds
