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

-- These sessions, all their subagents, parsed yet or not, and the flows that they worked on.
create or replace function session_tree(tops bigint[]) returns bigint[] language plpgsql stable as $$
begin
    return array(
        with recursive tree as (
            select id, native_id, owner_id, agent from sessions where id = any(tops)
            union
            select child.* from tree cross join lateral (
                select id, native_id, owner_id, agent from sessions where parent_id = tree.id
                union all
                select id, native_id, owner_id, agent from sessions
                where within = tree.native_id and within <> ''
                and owner_id = tree.owner_id and agent = tree.agent
                union all
                select record_id, null, null, null from flow_sessions where session_id = tree.id and not is_guest
            ) child
        )
        select id from tree);
end
$$;
