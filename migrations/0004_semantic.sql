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
