-- The tables that are not passed to `isolate` hold no content, and stand outside row-level security.

create table instance (
    id uuid primary key default gen_random_uuid(),
    -- Recorded by `up` for the commands that print tokens.
    public_url text,
    pin text,
    public_key text,
    has_releases boolean not null default false,
    -- The self-signed certificate, in DER.
    certificate bytea,
    certificate_key bytea,
    -- Signs minted tokens, rotated credentials and the server's address.
    signing_key bytea,
    -- An object store has been marked as this instance's. No other may then be used.
    has_store boolean not null default false,
    -- Restored from a backup, and the erasures made since are not applied yet.
    is_restored boolean not null default false,
    backed_up_at timestamptz
);
create unique index instance_is_single on instance ((true));
insert into instance default values;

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

create table orgs (
    id uuid primary key default gen_random_uuid(),
    slug text not null unique,
    -- An index built under another epoch is thrown away.
    epoch uuid not null default gen_random_uuid(),
    -- Raised by every change to a session. Its row lock puts those changes in one order.
    counter bigint not null default 0,
    -- The counter at the last erasure. An index that has reached it must merge removed text away.
    purge_counter bigint not null default 0,
    -- Raised by every redaction, so that an upload checked before it is not stored after it.
    mask_counter bigint not null default 0,
    created_at timestamptz not null default now()
);

-- Their objects are still to be swept.
create table deleted_orgs (id uuid primary key, deleted_at timestamptz not null default now());

-- The organization of the running transaction; null outside one.
create function current_org() returns uuid language sql stable parallel safe
    return nullif(current_setting('rookery.org', true), '')::uuid;

-- Confines a table to the running transaction's organization, for its owner too. Migrations and
-- backups pass the second policy by setting `rookery.maintenance`.
create procedure isolate(tenant_table regclass) language plpgsql as $$
begin
    execute format('alter table %s enable row level security', tenant_table);
    execute format('alter table %s force row level security', tenant_table);
    execute format('create policy tenant on %s using (org_id = (select current_org()))', tenant_table);
    execute format(
        $policy$create policy maintenance on %s
            using ((select current_setting('rookery.maintenance', true)) = 'on')$policy$,
        tenant_table);
end
$$;

-- Identity

-- Failed attempts, by a hash of an address or an account. Each puts `clear_at` further off.
create unlogged table throttles (key bytea primary key, clear_at timestamptz not null);

create table users (
    id uuid primary key default gen_random_uuid(),
    org_id uuid not null default current_org() references orgs on delete cascade,
    email text not null,
    role text not null check (role in ('admin', 'member')),
    -- Null for a service account, and empty for a person who signs in only through a provider.
    password_hash text,
    is_active boolean not null default true,
    reset_hash bytea,
    reset_until timestamptz,
    created_at timestamptz not null default now(),
    unique (org_id, email)
);
call isolate('users');

create table devices (
    id uuid primary key default gen_random_uuid(),
    org_id uuid not null default current_org() references orgs on delete cascade,
    user_id uuid not null references users on delete cascade,
    name text not null,
    -- What `~` stands for in rules. Until the device has said, any folder.
    home text not null default '/**',
    -- Of its uploader, when it last said.
    version text,
    approve_messages text not null default 'other-projects',
    wake boolean not null default true,
    cloud boolean not null default false,
    created_at timestamptz not null default now(),
    -- Set for a minted token's device.
    expires_at timestamptz,
    revoked_at timestamptz,
    unique (user_id, name)
);
call isolate('devices');

-- A login has no device, and an enrolled device's does not expire.
create table credentials (
    id uuid primary key default gen_random_uuid(),
    secret_hash bytea not null unique,
    -- A rotation offers the next secret; its first use makes the current one the previous.
    next_hash bytea unique,
    previous_hash bytea unique,
    rotated_at timestamptz,
    rotations integer not null default 0,
    is_from_provider boolean not null default false,
    -- When the provider last checked the person. Only a browser's login has it, as an agent can read a device's.
    signed_in_at timestamptz,
    org_id uuid not null default current_org() references orgs on delete cascade,
    user_id uuid not null references users on delete cascade,
    device_id uuid references devices on delete cascade,
    created_at timestamptz not null default now(),
    expires_at timestamptz
);
create index on credentials (user_id);
call isolate('credentials');

-- Every request asks this, so it names its own organization and needs no transaction around it.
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

create table invites (
    secret_hash bytea primary key,
    org_id uuid not null default current_org() references orgs on delete cascade,
    email text not null,
    role text not null check (role in ('admin', 'member')),
    created_at timestamptz not null default now(),
    expires_at timestamptz not null,
    used_at timestamptz
);
call isolate('invites');

create table teams (
    org_id uuid not null default current_org() references orgs on delete cascade,
    name text not null,
    primary key (org_id, name)
);
call isolate('teams');

create table team_members (
    org_id uuid not null default current_org(),
    team text not null,
    user_id uuid not null references users on delete cascade,
    primary key (user_id, team),
    foreign key (org_id, team) references teams on delete cascade
);
call isolate('team_members');

create table policies (
    org_id uuid primary key default current_org() references orgs on delete cascade,
    version bigint not null,
    document text not null
);
call isolate('policies');

create function hold_policy() returns setof policies language plpgsql as $$
begin
    perform pg_advisory_xact_lock_shared(1, hashtext(current_org()::text));
    return query select * from policies where org_id = current_org();
end
$$;

create table audit (
    id bigint generated always as identity,
    org_id uuid not null default current_org() references orgs on delete cascade,
    at timestamptz not null,
    user_id uuid,
    device_id uuid,
    action text not null,
    detail text not null,
    sessions bigint[] not null,
    primary key (org_id, id)
);
call isolate('audit');

-- Sign-in through an OpenID Connect provider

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
