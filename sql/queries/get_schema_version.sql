-- Through JSON, because version 1 has no column oldest_supported.
SELECT version, coalesce((to_jsonb(newest) ->> 'oldest_supported')::integer, version), schema
FROM aioqueue.migrations AS newest ORDER BY version DESC LIMIT 1
