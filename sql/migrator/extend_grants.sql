-- GRANT ... ON ALL TABLES covers only the tables of its day, and so for sequences and functions.
-- New objects get what a role holds on all the `samples` of their kind, which every version has.
FOR statement IN
    WITH samples (kind, acl) AS (
        SELECT 'TABLE', relacl FROM pg_class
        WHERE oid IN ('aioqueue.migrations'::regclass, 'aioqueue.processes'::regclass)
        UNION ALL
        SELECT 'SEQUENCE', relacl FROM pg_class WHERE oid = 'aioqueue.processes_id_seq'::regclass
        UNION ALL
        SELECT 'FUNCTION', proacl FROM pg_proc WHERE pronamespace = namespace AND proname = 'enqueue'
    ), held AS (
        SELECT kind, grantee, privilege_type
        FROM samples, LATERAL (SELECT DISTINCT grantee, privilege_type FROM aclexplode(acl)) AS granted
        GROUP BY kind, grantee, privilege_type
        HAVING count(*) = (SELECT count(*) FROM samples AS other WHERE other.kind = samples.kind)
    ), added (kind, name) AS (
        SELECT CASE relkind WHEN 'S' THEN 'SEQUENCE' ELSE 'TABLE' END, oid::regclass::text FROM pg_class
        WHERE relnamespace = namespace AND relkind IN ('r', 'p', 'v', 'S') AND oid <> ALL (old_relations)
        UNION ALL
        SELECT 'FUNCTION', oid::regprocedure::text FROM pg_proc
        WHERE pronamespace = namespace AND oid <> ALL (old_functions)
    )
    SELECT format('GRANT %s ON %s %s TO %s', privilege_type, kind, name,
                  CASE grantee WHEN 0 THEN 'PUBLIC' ELSE grantee::regrole::text END)
    FROM added JOIN held USING (kind) WHERE installed > 0
LOOP
    EXECUTE statement;
END LOOP;
