-- What decides a reply's price, and where it ran. Parsing fills these in for stored history.
alter table replies
    -- The part of `cache_write_tokens` that is kept for an hour.
    add cache_write_1h_tokens bigint not null default 0,
    -- The length of the prompt, or 0 for a sum of calls.
    add prompt_tokens bigint not null default 0,
    add service_tier text not null default 'standard',
    -- Empty if there was none, and null if the transcript does not say.
    add branch text,
    add directory text,
    -- The native id of the subagent whose reply this repeats.
    add subagent text;

-- Replies are summed together only if they agree on all of these, and on the band of their length.
alter table daily_replies
    add cache_write_1h_tokens bigint not null default 0,
    -- The longest prompt among them.
    add prompt_tokens bigint not null default 0,
    add service_tier text not null default 'standard',
    add branch text,
    add directory text,
    add subagent text;

-- The models whose prices an admin chose, which a refresh keeps. Null for a table set before this.
alter table prices add own_models text[];
