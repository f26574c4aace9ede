-- Makes the restored fixture a minute old, whenever it is used.
DO $$
DECLARE
    shift constant interval := make_interval(secs => extract(
        epoch FROM now() - interval '1 minute' - (SELECT max(last_heartbeat_at) FROM aioqueue.processes)));
    statement text;
BEGIN
    FOR statement IN
        SELECT format('UPDATE aioqueue.%I SET %2$I = %2$I + $1', table_name, column_name)
        FROM information_schema.columns JOIN information_schema.tables USING (table_schema, table_name)
        WHERE table_schema = 'aioqueue' AND table_type = 'BASE TABLE'
          AND data_type = 'timestamp with time zone'
    LOOP
        EXECUTE statement USING shift;
    END LOOP;
END $$
