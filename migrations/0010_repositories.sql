-- The repository that this directory belongs to, under the one name that all of its clones share.
alter table places add repo text;
update places set repo = coalesce(remote, checkout) where not is_named;
