-- Sign-in through an OpenID Connect provider. A person without a password has an empty `password_hash`.

create table oidc_providers (
    org_id uuid primary key default current_org() references orgs on delete cascade,
    issuer text not null,
    client_id text not null,
    client_secret text,
    is_required boolean not null
);
call isolate('oidc_providers');

-- Who a provider's account is here. An address can pass to someone else; a subject cannot.
create table oidc_subjects (
    org_id uuid not null default current_org() references orgs on delete cascade,
    issuer text not null,
    subject text not null,
    user_id uuid not null references users on delete cascade,
    primary key (org_id, issuer, subject),
    unique (user_id, issuer)
);
call isolate('oidc_subjects');

-- A terminal that waits for its person to sign in, and then to type its code.
create table oidc_terminals (
    -- Held by the terminal, by whoever has the URL, and by the browser that signed in.
    secret_hash bytea primary key,
    link_hash bytea not null unique,
    ticket_hash bytea unique,
    org_id uuid not null default current_org() references orgs on delete cascade,
    user_id uuid not null references users on delete cascade,
    device_id uuid references devices on delete cascade,
    is_proof boolean not null,
    code text not null,
    tries integer not null default 0,
    is_done boolean not null default false,
    expires_at timestamptz not null default now() + interval '10 minutes'
);
create index on oidc_terminals (user_id);
call isolate('oidc_terminals');

-- A browser that is away at the provider.
create table oidc_attempts (
    state_hash bytea primary key,
    org_id uuid not null default current_org() references orgs on delete cascade,
    browser_hash bytea not null,
    nonce text not null,
    verifier text not null,
    is_fresh boolean not null,
    -- It ends at a page, or at a terminal's code.
    then_path text not null,
    link_hash bytea,
    started_at timestamptz not null default now()
);
create index on oidc_attempts (org_id, started_at);
call isolate('oidc_attempts');

alter table credentials
    add is_from_provider boolean not null default false,
    -- When the provider last checked the person. Only a browser's login has it, as an agent can read a device's.
    add signed_in_at timestamptz;

drop function find_credential;
create function find_credential(org uuid, hash bytea, parent uuid, minted_device uuid) returns table (
    id uuid, user_id uuid, role text, is_service boolean, is_active boolean, device_id uuid,
    expires_at timestamptz, is_next boolean, is_revoked boolean, is_from_provider boolean
) language plpgsql as $$
begin
    perform set_config('rookery.org', org::text, true);
    return query
        select c.id, c.user_id, u.role, u.password_hash is null, u.is_active, c.device_id, c.expires_at, c.next_hash = hash,
            exists (select from devices d where d.id in (c.device_id, minted_device) and revoked_at is not null),
            c.is_from_provider
        from credentials c cross join lateral (select * from users where users.id = c.user_id offset 0) u
        where (c.secret_hash = hash or c.next_hash = hash or c.id = parent
               or (c.previous_hash = hash and c.rotated_at > now() - interval '2 minutes'))
        and (c.expires_at is null or c.expires_at > now());
end
$$;
