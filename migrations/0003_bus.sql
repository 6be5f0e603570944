-- Messages between agents

create sequence mail_tickets;

create table mail (
    seq bigint generated always as identity primary key,
    org_id uuid not null default current_org() references orgs on delete cascade,
    id text collate "C" not null unique,
    conversation text collate "C" not null,
    reply_to text collate "C",
    -- The sender's own, for trying again.
    key text,
    sender_id uuid not null references users on delete cascade,
    sender_device uuid references devices,
    sender_session bigint references sessions on delete cascade,
    by_person boolean not null,
    recipient_id uuid not null references users on delete cascade,
    recipient_device uuid references devices,
    -- Null in a person's own inbox, and while a message `to_person` waits for a session.
    recipient_session bigint references sessions on delete cascade,
    to_person boolean not null,
    -- The sessions that ended without reading it.
    passed_over bigint[] not null default '{}',
    intent text not null,
    body text not null,
    refs text[] not null,
    -- It may still wake its recipient.
    wakes boolean not null,
    state text not null check (state in
        ('queued', 'held', 'delivered', 'read', 'denied', 'expired', 'cancelled', 'undelivered')),
    ticket bigint not null default 0,
    -- It answers something that its recipient's side asked.
    is_asked boolean not null,
    -- False once its sender has stopped listening, by a revocation or a cancellation.
    awaits_answer boolean not null default true,
    is_approved boolean not null default false,
    -- Until a restart, it counts against its conversation and its pair.
    is_counted boolean not null,
    is_cancelled boolean not null default false,
    -- It has failed, and its sender does not know yet.
    is_untold boolean not null default false,
    is_repeat boolean not null default false,
    attempts integer not null default 0,
    -- Held by the recipient's hook, or for a failure by the sender's.
    lease uuid,
    lease_until timestamptz,
    -- A wait holds it, and its confirmation means that it is read.
    is_awaited boolean not null default false,
    waiting_until timestamptz,
    created_at timestamptz not null default now(),
    expires_at timestamptz not null
);
create unique index on mail (sender_id, key);
create index on mail (sender_id, created_at);
create index on mail (sender_session, created_at);
create index on mail (recipient_id, seq);
create index on mail (recipient_session, seq);
create index on mail (conversation);
create index on mail (org_id, expires_at);
create index mail_queued on mail (recipient_device) where state = 'queued';
create index mail_for_people on mail (recipient_id)
    where state = 'held' or (to_person and state in ('queued', 'delivered'));
create index mail_leased on mail (lease) where lease is not null;
create index mail_untold on mail (sender_device) where is_untold;
call isolate('mail');

create table mail_events (
    id bigint generated always as identity primary key,
    org_id uuid not null default current_org() references orgs on delete cascade,
    at timestamptz not null default now(),
    event text not null,
    mail_seq bigint references mail on delete cascade deferrable initially deferred,
    -- A refusal has no message, but a sender and an error code.
    refused_id uuid references users on delete cascade,
    detail text
);
create index on mail_events (mail_seq);
create index on mail_events (refused_id) where refused_id is not null;
call isolate('mail_events');

-- Whatever changes a message, the log has it, and whoever waits for it hears.
create function note_mail() returns trigger language plpgsql as $$
begin
    if (new.state, new.recipient_session, new.recipient_device)
        is not distinct from (old.state, old.recipient_session, old.recipient_device) then
        return new;
    end if;
    insert into mail_events (mail_seq, event) values (new.seq, case
        when tg_op = 'INSERT' or new.state not in ('queued', old.state) then new.state
        when old.state = 'held' and new.state = 'queued' then 'approved'
        else 'offered' end);
    new.ticket = nextval('mail_tickets');
    new.lease = null;
    new.lease_until = null;
    if new.state in ('denied', 'expired', 'cancelled', 'undelivered') then
        new.is_untold = true;
        perform pg_notify('rookery_mail', coalesce(new.sender_device, new.sender_id)::text);
    elsif new.state = 'queued' then
        perform pg_notify('rookery_mail', coalesce(new.recipient_device, new.recipient_id)::text);
    elsif new.state = 'held' then
        perform pg_notify('rookery_mail', new.recipient_id::text);
    end if;
    return new;
end
$$;
create trigger note_mail before insert or update of state, recipient_session, recipient_device on mail
    for each row execute function note_mail();

-- An accepted sender; or, with both ends set, an allowed pair.
create table acceptances (
    org_id uuid not null default current_org() references orgs on delete cascade,
    recipient_id uuid not null references users on delete cascade,
    sender_id uuid not null references users on delete cascade,
    -- The recipient's repository, as it was given and as a `like` pattern.
    repo text,
    repo_pattern text,
    until timestamptz,
    from_labels text[],
    to_labels text[],
    pair text
);
create index on acceptances (recipient_id, sender_id);
call isolate('acceptances');

-- What an allowed pair knows an end by: its session, and its name in its repository on its device.
create function labels(session bigint, device uuid, owner uuid) returns text[] language plpgsql stable as $$
begin
    return coalesce(
        (select array[id::text, md5(device || name || coalesce(repo, cwd, ''))] from sessions where id = session),
        array[coalesce(device, owner)::text]);
end
$$;

create function party(viewer uuid, owner uuid, session bigint, device uuid) returns json language plpgsql stable as $$
begin
    return (
        select json_build_object('user', u.email, 'address', s.short_id, 'name', s.name, 'agent', s.agent, 'repo', s.repo,
            'device', (select name from devices where id = device and (s.id is not null or owner = viewer)))
        from users u left join sessions s on s.id = session and may_see(viewer, s.visibility, s.owner_id, s.teams)
        where u.id = owner);
end
$$;

-- A message for a person, whose session has gone without reading it. One that was delivered gets
-- some seconds for the transcript to show that it was read.
create function is_stranded(m mail) returns boolean language plpgsql stable as $$
begin
    return m.recipient_session is not null and m.expires_at > now() and coalesce((
        select case when m.state = 'delivered' then presence = 'ended' and reported_at < now() - interval '5 seconds'
                    else presence = 'ended' or expires_at < now() end
        from presences where session_id = m.recipient_session), true);
end
$$;

-- Only the ids of organizations leave this look across tenants.
create function orgs_with_due_mail(most_attempts integer) returns setof uuid language plpgsql as $$
begin
    perform set_config('rookery.maintenance', 'on', true);
    return query
        select org_id from mail where state = 'queued'
            and (expires_at < now() or (attempts >= most_attempts and lease_until < now()))
        union
        select org_id from mail m where (state = 'held' or (to_person and state in ('queued', 'delivered')))
            and ((state = 'held' and expires_at < now()) or (to_person and is_stranded(m)));
    perform set_config('rookery.maintenance', '', true);
end
$$;

-- What a poll answers. It names its own organization, and so needs no transaction around it.
create function mail_for(org uuid, device uuid) returns json language plpgsql as $$
begin
    perform set_config('rookery.org', org::text, true);
    return (select json_build_object(
        'policy_version', coalesce((select version from policies where org_id = d.org_id), 0), 'cloud', d.cloud,
        'epoch', (select epoch from orgs where id = org),
        'waiting', array(
            select json_build_object('ticket', ticket, 'request', is_request, 'wakes', wakes and d.wake,
                'agent', (select agent from sessions where id = session),
                'session_id', (select native_id from sessions where id = session))
            from (
                select ticket, recipient_session, intent = 'request', wakes from mail
                where recipient_device = device and state = 'queued' and recipient_session is not null
                union all select ticket, null, intent = 'request', false from mail
                where recipient_id = d.user_id and to_person and state = 'queued' and recipient_session is null
                union all select ticket, sender_session, false, false from mail
                where sender_device = device and is_untold and sender_session is not null
            ) m (ticket, session, is_request, wakes) order by ticket desc limit 5000),
        'held', array(
            select json_build_object('ticket', ticket, 'id', id, 'from', (select email from users where id = sender_id))
            from mail where recipient_id = d.user_id and state = 'held' order by seq desc limit 500))
    from devices d where d.id = device);
end
$$;
