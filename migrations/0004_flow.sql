-- A flow is also a row of `sessions`, which gives it an address, an audience and erasure. Once it
-- is closed, that row has its record as a transcript.
create table flows (
    record_id bigint primary key references sessions on delete cascade,
    org_id uuid not null default current_org(),
    device_id uuid not null references devices,
    worktree text not null,
    state text not null default 'open' check (state in ('open', 'closed', 'set_aside')),
    -- JSON, as text because jsonb refuses NUL.
    document text not null,
    -- Kept while its review is pending.
    diff text,
    changed_at timestamptz not null default now()
);
create unique index on flows (device_id, worktree) where state = 'open';
create index on flows (device_id, worktree, record_id);
create index on flows (org_id, record_id);
call isolate('flows');

create table flow_sessions (
    record_id bigint not null references flows on delete cascade,
    session_id bigint not null references sessions on delete cascade,
    org_id uuid not null default current_org(),
    -- Another person's reviewer. The flow follows the audience and the erasure of all the others.
    is_guest boolean not null,
    primary key (record_id, session_id)
);
create index on flow_sessions (session_id);
call isolate('flow_sessions');
