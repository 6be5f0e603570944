-- Earlier versions stored each file of a reverted Codex thread as a session of its own. Such a
-- session is joined to its thread's, and its row stays so that its addresses can still be read.
alter table sessions
    add joined_to bigint references sessions on delete set null,
    -- Its message N is now message N + joined_offset. Null once those messages have been erased.
    add joined_offset integer;
create index on sessions (joined_to) where joined_to is not null;
