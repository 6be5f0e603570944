do $$
begin
    perform pg_advisory_xact_lock(hashtext('rookery_tenant'));
    begin
        create role rookery_tenant nologin nosuperuser nobypassrls;
    exception when duplicate_object or unique_violation then
        null; -- Roles belong to the cluster, where another database may have made it.
    end;
    grant usage, create on schema public to rookery_tenant;
end
$$;
