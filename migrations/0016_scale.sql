-- Which sessions each transaction changed, so that a server can keep what it derives from them up to
-- date.
create table session_changes (
    org_id uuid not null references orgs on delete cascade,
    xid bigint not null default pg_current_xact_id()::text::bigint,
    session_id bigint not null,
    changed_at timestamptz not null default clock_timestamp(),
    primary key (org_id, xid, session_id)
);
call isolate('session_changes');

create function note_session_change() returns trigger language plpgsql as $$
declare
    changed record = coalesce(new, old);
begin
    if tg_table_name = 'sessions' then
        insert into session_changes (org_id, session_id) values (changed.org_id, changed.id) on conflict do nothing;
    else
        insert into session_changes (org_id, session_id) values (changed.org_id, changed.session_id) on conflict do nothing;
    end if;
    return null;
end
$$;
create trigger note_change after insert or update or delete on sessions
    for each row execute function note_session_change();
create trigger note_change after insert or update or delete on places
    for each row execute function note_session_change();
create trigger note_change after insert or update or delete on daily_replies
    for each row execute function note_session_change();

-- PostgreSQL empties this after a crash or a failover, when it may use a transaction's id again.
create unlogged table database_run (id uuid not null default gen_random_uuid());
create unique index database_run_is_single on database_run ((true));
insert into database_run default values;

-- The organization's counter when text of this session was last erased or masked.
alter table sessions add purge_counter bigint;
create index on sessions (org_id, purge_counter) where purge_counter is not null;

-- The times of the first and the last reply in a sum. Null is any time of its day.
alter table daily_replies add first_at timestamptz, add last_at timestamptz;
create index on daily_replies (subagent collate "C") where subagent is not null;

-- File names are the same in every organization.
alter table clues drop constraint clues_pkey, add primary key (org_id, key, session_id);

-- The size of the archive, as a sum of rows. Each change adds rows, so that no upload waits for
-- another, and they are added up from time to time.
create table archive_sizes (
    org_id uuid not null default current_org() references orgs on delete cascade,
    -- A person, or the organization itself.
    holder uuid not null,
    bytes bigint not null
);
create index on archive_sizes (org_id, holder);
call isolate('archive_sizes');

insert into archive_sizes
select c.org_id, coalesce(d.user_id, c.org_id), sum(stored_bytes)
from chunks c join sources f on f.id = c.source_id join devices d on d.id = f.device_id
group by c.org_id, rollup (d.user_id);

create function note_archive_size() returns trigger language plpgsql as $$
declare
    changed record = coalesce(new, old);
begin
    insert into archive_sizes
    select changed.org_id, holder, coalesce(new.stored_bytes, -old.stored_bytes)
    from sources f join devices d on d.id = f.device_id, unnest(array[d.user_id, changed.org_id]) holder
    where f.id = changed.source_id;
    return null;
end
$$;
create trigger note_size after insert or delete on chunks for each row execute function note_archive_size();

-- The copy of an organization's index in the object store. It stands outside row-level security.
create table index_copies (
    org_id uuid primary key references orgs on delete cascade,
    -- The server that keeps it up to date. Another takes over when the lease runs out.
    server uuid not null,
    lease_until timestamptz not null,
    -- What the copy holds. Text that was erased up to `purge_counter` is gone from it.
    epoch uuid,
    counter bigint not null default 0,
    purge_counter bigint not null default 0,
    saved_at timestamptz not null default '-infinity'
);

-- Dead devices are deleted. The audit log then keeps their names.
alter table audit add device_name text;
create index on audit (device_id) where device_id is not null;
create index on sessions (device_id);
create index on sessions (strayed_on) where strayed_on is not null;
create index on sessions (own_rule_on) where own_rule_on is not null;
create index on sessions (withdrawn_on) where withdrawn_on is not null;
create index on presences (device_id);
create index on credentials (device_id);

-- A restored backup may still refer to such a device, so its deletion is not replayed.
drop trigger note_access on devices;
create trigger note_access after insert on devices for each row execute function note_access_change('id');
create trigger note_access_delete after delete on devices for each row
    when (old.revoked_at is null and coalesce(old.expires_at > now(), true))
    execute function note_access_change('id');

-- These predicates keep an index from the queries that would read all of it, which PostgreSQL plans
-- whenever little mail is waiting, and then keeps doing through a backlog.
drop index mail_queued;
create index mail_queued_for_device on mail (recipient_device) where state = 'queued' and recipient_device is not null;
create index mail_queued_anywhere on mail (expires_at) where state = 'queued' and attempts >= 0;
create index mail_held on mail (recipient_id, seq) where state = 'held';

create or replace function orgs_with_due_mail(most_attempts integer) returns setof uuid language plpgsql as $$
begin
    perform set_config('rookery.maintenance', 'on', true);
    return query
        select org_id from mail where state = 'queued' and attempts >= 0
            and (expires_at < now() or (attempts >= most_attempts and lease_until < now()))
        union
        select org_id from mail m where (state = 'held' or (to_person and state in ('queued', 'delivered')))
            and ((state = 'held' and expires_at < now()) or (to_person and is_stranded(m)));
    perform set_config('rookery.maintenance', '', true);
end
$$;
