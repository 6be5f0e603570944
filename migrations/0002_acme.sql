-- What servers share of one name at one certificate authority. It holds no content.
create table acme (
    directory text not null,
    name text not null,
    -- The account's URL and key, as JSON.
    account text,
    -- The chain in PEM, and its key in DER.
    chain text,
    key bytea,
    -- The digest that answers the challenge under way.
    challenge bytea,
    -- When to order next: for renewal, or after `failures` failures in a row.
    due_at timestamptz not null default now(),
    failures integer not null default 0,
    primary key (directory, name)
);
