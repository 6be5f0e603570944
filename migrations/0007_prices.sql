-- An organization's own price table. Without a row, the built-in one applies.
create table prices (
    org_id uuid primary key default current_org() references orgs on delete cascade,
    document text not null
);
call isolate('prices');
