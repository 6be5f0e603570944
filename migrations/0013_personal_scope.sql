-- Whether nobody but one person, and any service accounts, belongs to an organization.
-- Like `find_credential`, it names the organization itself, so that it takes one round trip.
create function has_one_person(org uuid) returns boolean language plpgsql as $$
begin
    perform set_config('rookery.org', org::text, true);
    return not exists (select from users where org_id = org and password_hash is not null offset 1);
end
$$;
