do $$
declare
    misowned text;
begin
    perform pg_advisory_xact_lock(hashtext('rookery_tenant'));
    begin
        create role rookery_tenant nologin nosuperuser nobypassrls;
    exception when duplicate_object or unique_violation then
        null; -- Roles belong to the cluster, where another database may have made it.
    end;
    grant usage, create on schema public to rookery_tenant;

    -- Behind a pooler that dropped its role, version 0.1.0 made the schema as the superuser.
    if (select relowner from pg_class where oid = to_regclass('deleted_orgs')) = (select oid from pg_roles where rolname = current_user) then
        for misowned in
            select 'table ' || c.oid::regclass from pg_class c
            where relnamespace = current_schema()::regnamespace
            and (exists (select from pg_policy where polrelid = c.oid and polname = 'tenant') or relname in (
                '_sqlx_migrations', 'acme', 'deleted_orgs', 'erasures', 'instance', 'jobs', 'mail_tickets', 'orgs', 'redactions', 'throttles'))
            union all
            select 'routine ' || oid::regprocedure from pg_proc
            where pronamespace = current_schema()::regnamespace and proname in (
                'current_org', 'find_credential', 'hold_policy', 'is_stranded', 'isolate', 'labels', 'mail_for', 'may_see',
                'note_mail', 'orgs_with_due_mail', 'party', 'session_tree')
        loop
            execute format('alter %s owner to rookery_tenant', misowned);
        end loop;
    end if;
end
$$;
