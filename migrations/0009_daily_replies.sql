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

insert into daily_replies
select session_id, org_id, date_bin('1 day', replied_at, 'epoch'), model, count(*),
    sum(input_tokens), sum(output_tokens), sum(cache_read_tokens), sum(cache_write_tokens)
from replies where not copied group by 1, 2, 3, 4;
call isolate('daily_replies');
