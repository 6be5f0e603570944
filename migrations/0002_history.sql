-- Sessions. The row is narrow because every filter scans it.

create table sessions (
    id bigint generated always as identity primary key,
    org_id uuid not null default current_org() references orgs on delete cascade,
    short_id text collate "C" not null,
    owner_id uuid not null references users on delete cascade,
    -- The device that sent it first.
    device_id uuid not null references devices,
    agent text not null,
    native_id text collate "C" not null,
    -- The top session's native id, where the harness's subagent ids are unique only below it.
    within text collate "C" not null,
    -- What other agents can call it.
    name text,
    -- What its owner chose, and whether it was ever shipped as private.
    chosen_visibility text,
    chosen_teams text[] not null default '{}',
    kept_private boolean not null default false,
    -- The device that has stopped shipping it because of a rule.
    strayed_on uuid references devices,
    strayed boolean not null generated always as (strayed_on is not null) stored,
    -- The strictest of that, the policy, and its parent's.
    visibility text not null default 'organization'
        check (visibility in ('organization', 'teams', 'owner', 'hidden')),
    teams text[] not null default '{}',
    hidden_at timestamptz,
    -- Set on a tombstone.
    erased_at timestamptz,
    created_at timestamptz not null default now(),

    -- All below is derived by parsing.
    stamp bigint not null default 0,
    parser_version integer,
    parent_native_id text collate "C",
    parent_id bigint references sessions on delete set null,
    forked_from_native_id text collate "C",
    -- Messages up to this number were found to be copies of another session's.
    copied_through integer not null default 0,
    shares_replies boolean not null default false,
    awaits_output boolean not null default false,
    title text,
    intent text,
    cwd text,
    repo text,
    branches text[] not null default '{}',
    kinds text[] not null default '{}',
    -- In lower case.
    tools text[] not null default '{}',
    born_at timestamptz,
    started_at timestamptz,
    -- Null, and the session unlisted, unless it has a transcript or is running.
    last_activity_at timestamptz,
    input_tokens bigint not null default 0,
    output_tokens bigint not null default 0,
    cache_read_tokens bigint not null default 0,
    cache_write_tokens bigint not null default 0,
    unique (org_id, short_id),
    unique (native_id, owner_id, agent, within)
);
create index on sessions (org_id, stamp);
create index on sessions (org_id, last_activity_at desc, id desc);
create index on sessions (parent_native_id) where parent_native_id is not null;
create index on sessions (parent_id) where parent_id is not null;
create index on sessions (within) where within <> '';
create index on sessions (name) where name is not null;
create index sessions_restricted on sessions (org_id) where visibility <> 'organization';
call isolate('sessions');

-- The one statement of who may see a session.
-- In PL/pgSQL, which keeps its plan; a function in SQL would be planned anew by every statement.
create function may_see(viewer uuid, visibility text, owner_id uuid, teams text[]) returns boolean
    language plpgsql stable as $$
begin
    if visibility in ('organization', 'hidden') or owner_id = viewer then
        return visibility <> 'hidden';
    end if;
    return exists (select from team_members where user_id = viewer and team = any(teams));
end
$$;

-- These sessions, all their subagents, parsed yet or not, and the flows that they worked on.
create function session_tree(tops bigint[]) returns bigint[] language plpgsql stable as $$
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

-- Every directory that a session names, in order of arrival.
create table places (
    id bigint generated always as identity,
    org_id uuid not null default current_org(),
    session_id bigint not null references sessions on delete cascade,
    directory text not null,
    resolved text,
    worktree text,
    checkout text,
    remote text,
    primary key (session_id, directory)
);
call isolate('places');

-- What a harness last showed of a session. Past `expires_at`, only `ended` still holds.
create table presences (
    session_id bigint primary key references sessions on delete cascade,
    org_id uuid not null default current_org(),
    device_id uuid not null references devices,
    presence text not null,
    can_wake boolean not null default false,
    is_cloud boolean not null default false,
    observed_at timestamptz not null,
    reported_at timestamptz not null default now(),
    expires_at timestamptz not null
);
create index presences_live on presences (org_id) where presence <> 'ended';
call isolate('presences');

-- The archive: the truth

create table sources (
    id bigint generated always as identity primary key,
    org_id uuid not null default current_org(),
    device_id uuid not null references devices,
    key text not null,
    session_id bigint not null references sessions on delete cascade,
    role text not null,
    path text not null,
    generation integer not null default 0,
    length bigint not null default 0,
    proof text not null default '',
    -- Earlier generations have been checked for being contained in their successors.
    pruned_generation integer not null default 1,
    modified_at timestamptz not null,
    uploaded_at timestamptz not null default now(),
    unique (device_id, key)
);
create index on sources (session_id);
create index sources_to_prune on sources (org_id) where pruned_generation < generation;
call isolate('sources');

-- One zstd frame: in the object store, or resting here until it is compacted.
create table chunks (
    org_id uuid not null default current_org(),
    source_id bigint not null references sources on delete cascade,
    generation integer not null,
    start bigint not null,
    length integer not null,
    stored_bytes integer not null,
    object uuid unique,
    frame bytea,
    created_at timestamptz not null default now(),
    primary key (source_id, generation, start),
    check ((object is null) <> (frame is null))
);
alter table chunks alter frame set storage external;
create index chunks_resting on chunks (org_id) where object is null;
call isolate('chunks');

-- Message N of a session has the Nth key. Also truth: it keeps addresses the same across reparses.
create table message_keys (
    org_id uuid not null default current_org(),
    session_id bigint not null references sessions on delete cascade,
    page integer not null,
    keys bytea not null,
    primary key (session_id, page)
);
alter table message_keys alter keys set storage external;
call isolate('message_keys');

-- Derived by parsing

-- Immutable: a change replaces the row, so an index can follow by comparing ids.
create table blocks (
    id bigint generated always as identity primary key,
    org_id uuid not null default current_org(),
    session_id bigint not null references sessions on delete cascade,
    first_number integer not null,
    last_number integer not null,
    is_full boolean not null,
    body bytea not null,
    unique (session_id, first_number)
);
alter table blocks alter body set storage main;
call isolate('blocks');

create table digests (
    session_id bigint primary key references sessions on delete cascade,
    org_id uuid not null default current_org(),
    -- JSON, as text because jsonb refuses NUL.
    summary text not null,
    last_number integer not null,
    -- Message numbers as they should be read, up to the last one that is out of place.
    reading_order integer[] not null
);
call isolate('digests');

-- Where parsing of a source stands.
create table parses (
    source_id bigint primary key references sources on delete cascade,
    org_id uuid not null default current_org(),
    generation integer not null,
    length bigint not null,
    state bytea not null,
    diagnostics text not null,
    has_problems boolean not null
);
call isolate('parses');

-- One model reply and what it cost.
create table replies (
    session_id bigint not null references sessions on delete cascade,
    key bigint not null,
    org_id uuid not null default current_org(),
    message_number integer not null,
    copied boolean not null default false,
    replied_at timestamptz,
    input_tokens bigint not null,
    output_tokens bigint not null,
    cache_read_tokens bigint not null,
    cache_write_tokens bigint not null,
    model text,
    primary key (session_id, key)
);
create index on replies (key);
call isolate('replies');

-- Each session's own replies, summed by day and model, so that a report need not read them all.
create table daily_replies (
    session_id bigint not null references sessions on delete cascade,
    org_id uuid not null default current_org(),
    -- The start of the day, in UTC.
    replied_at timestamptz,
    model text,
    replies bigint not null,
    input_tokens bigint not null,
    output_tokens bigint not null,
    cache_read_tokens bigint not null,
    cache_write_tokens bigint not null
);
create index on daily_replies (session_id);
call isolate('daily_replies');

-- An organization's own price table. Without a row, the built-in one applies.
create table prices (
    org_id uuid primary key default current_org() references orgs on delete cascade,
    document text not null
);
call isolate('prices');

-- What a session did that a commit can be matched with. Derived by parsing.
create table clues (
    session_id bigint not null references sessions on delete cascade,
    -- A hash of a file's name, a commit's id or subject, or a pull request.
    key bigint not null,
    org_id uuid not null default current_org(),
    body bytea not null,
    primary key (key, session_id)
);
create index on clues (session_id);
call isolate('clues');

-- Semantic search. All of it is derived from blocks.

-- How far a model has followed an organization's counter.
create table embeddings (
    org_id uuid not null default current_org() references orgs on delete cascade,
    -- A hash of all that decides a text's vector.
    model bigint not null,
    counter bigint not null default 0,
    used_at timestamptz not null default now(),
    primary key (org_id, model)
);
call isolate('embeddings');

-- A passage outlives its block until the session is embedded again, so that its vector is reused.
-- No key refers to the session either, whose row a parse must never wait for.
create table passages (
    org_id uuid not null default current_org(),
    model bigint not null,
    session_id bigint not null,
    block_id bigint not null,
    number integer not null,
    start integer not null,
    kind text not null,
    time bigint not null,
    -- Among identical messages, the lowest is shown.
    remoteness smallint not null,
    -- Hashes of the whole message, and of the passage.
    message_print bigint not null,
    print bigint not null,
    vector bytea not null,
    primary key (session_id, model, block_id, number, start),
    foreign key (org_id, model) references embeddings on delete cascade
);
create index on passages (org_id, model, print);
call isolate('passages');

-- The queue: at most one job for each session

create table jobs (
    session_id bigint primary key references sessions on delete cascade,
    org_id uuid not null,
    priority smallint not null,
    -- Raised by every request, so that a worker notices those made while it ran.
    requests bigint not null default 1,
    -- The request that last asked to start over from the archive.
    rebuild_request bigint,
    run_at timestamptz not null default now(),
    attempts integer not null default 0,
    -- A server died while holding it, so it runs alone next time.
    suspect boolean not null default false,
    lease uuid,
    lease_holder bigint,
    lease_until timestamptz,
    failure text,
    failed_source_id bigint,
    quarantined_at timestamptz
);
create index jobs_ready on jobs (org_id, priority, run_at)
    where lease is null and quarantined_at is null;
create index jobs_leased on jobs (lease_until) where lease is not null;

-- It keeps the names of objects between removing their rows and removing them.
create table erasures (
    id uuid primary key default gen_random_uuid(),
    org_id uuid not null references orgs on delete cascade,
    requested_by uuid,
    sessions bigint[] not null,
    state text not null default 'rows' check (state in ('rows', 'archive', 'index')),
    objects uuid[] not null default '{}',
    counter bigint not null default 0,
    created_at timestamptz not null default now()
);
create index erasures_pending on erasures (created_at) where state <> 'index';

-- Masks: truth, like the archive. They hold keyed hashes of what is masked, never the text.

create table redactions (
    id uuid primary key default gen_random_uuid(),
    org_id uuid not null references orgs on delete cascade,
    requested_by uuid,
    -- It applies the policy's patterns, and has no masks of its own.
    applies_patterns boolean not null,
    -- The sessions to look in; null for all. It has looked in those up to `reached`.
    scope bigint[],
    reached bigint not null default 0,
    state text not null default 'archive' check (state in ('archive', 'rows', 'index')),
    places bigint not null default 0,
    unreadable bigint not null default 0,
    touched bigint[] not null default '{}',
    -- Replaced, and not deleted yet.
    objects uuid[] not null default '{}',
    counter bigint not null default 0,
    created_at timestamptz not null default now()
);
create index redactions_pending on redactions (created_at) where state <> 'index';

create table value_masks (
    org_id uuid not null default current_org() references orgs on delete cascade,
    redaction_id uuid not null references redactions on delete cascade,
    length integer not null,
    -- 16 bits of a hash of its first bytes, which say where to look.
    opening integer not null,
    print bytea not null,
    primary key (org_id, redaction_id, print)
);
call isolate('value_masks');

create table line_masks (
    org_id uuid not null default current_org(),
    redaction_id uuid not null references redactions on delete cascade,
    owner_id uuid not null references users on delete cascade,
    -- Null for all of the owner's sessions.
    session_id bigint references sessions on delete cascade,
    -- The stored length of the string that holds the line; 0 in a file of plain text.
    frame integer not null,
    print bigint not null
);
create index on line_masks (owner_id, session_id);
call isolate('line_masks');
