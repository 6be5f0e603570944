-- The bus's functions return typed rows, from which the server builds its answers.

-- One end of a message, as a trust group may see it. Of a session that the group may not see, only
-- its owner is given.
drop function party(uuid, uuid, bigint, uuid);
create function party(viewer uuid, owner uuid, session bigint, device uuid)
    returns table (email text, address text, name text, agent text, device_name text, repo text)
    language plpgsql stable rows 1 as $$
begin
    return query
        select u.email, s.short_id, s.name, s.agent,
            (select d.name from devices d where d.id = device and (s.id is not null or d.trust_group = viewer)),
            s.repo
        from users u
        left join sessions s on s.id = session and may_see(viewer, s.visibility, s.trust_group, s.teams)
        where u.id = owner;
end
$$;

-- What a device's poll needs. It sets its own organization, so it needs no transaction around it.
--
-- The first three columns are the same in every row. A row with a `held_id` is a message that awaits
-- approval, and any other row with a `ticket` waits for the device. Each kind is listed newest
-- first. When there is no mail, there is one row without a ticket.
drop function mail_for(uuid, uuid);
create function mail_for(org uuid, device uuid)
    returns table (
        policy_version bigint, epoch uuid, cloud boolean, ticket bigint,
        agent text, session_id text, is_request boolean, wakes boolean,
        held_id text, held_from text)
    language plpgsql as $$
begin
    perform set_config('rookery.org', org::text, true);
    return query
        select coalesce((select p.version from policies p where p.org_id = org), 0),
            (select o.epoch from orgs o where o.id = org),
            d.cloud,
            item.ticket,
            (select s.agent from sessions s where s.id = item.session),
            (select s.native_id from sessions s where s.id = item.session),
            coalesce(item.is_request, false),
            coalesce(item.wakes and d.wake, false),
            item.held_id,
            (select u.email from users u where u.id = item.held_sender)
        from devices d
        left join lateral (
            (select w.ticket, w.ticket, w.session, w.is_request, w.wakes, null::text, null::uuid
             from (
                 -- For one of the device's sessions.
                 select m.ticket, m.recipient_session, m.intent = 'request', m.wakes from mail m
                 where m.recipient_device = device and m.state = 'queued' and m.recipient_session is not null
                 union all
                 -- For the next session that the person starts.
                 select m.ticket, null, m.intent = 'request', false from mail m
                 where m.recipient_id = d.user_id and m.to_person and m.state = 'queued'
                 and m.recipient_session is null
                 union all
                 -- A failure that the sending session has not been told of.
                 select m.ticket, m.sender_session, false, false from mail m
                 where m.sender_device = device and m.is_untold and m.sender_session is not null
             ) w (ticket, session, is_request, wakes)
             order by w.ticket desc limit 5000)
            union all
            (select m.seq, m.ticket, null, false, false, m.id, m.sender_id from mail m
             where m.recipient_id = d.user_id and m.state = 'held' and holds_mail(d.trust_group, m)
             order by m.seq desc limit 500)
        ) item (sort_key, ticket, session, is_request, wakes, held_id, held_sender) on true
        where d.id = device
        order by item.sort_key desc;
end
$$;
