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
