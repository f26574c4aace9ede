-- Installs or upgrades aioqueue's schema. Safe to run again, and from several places at once.
DO $migrate$
DECLARE
    installed integer;
    installed_as text;
    namespace oid;
    owner name;
    callers_role constant text := current_setting('role');
    callers_lock_timeout constant text := current_setting('lock_timeout');
    deadline timestamptz;
    attempted_at timestamptz;
    -- The longest that workers and callers queue behind one of this migration's lock requests.
    lock_wait interval := '50 ms';
    blockers text;
    old_relations oid[];
    old_functions oid[];
    statement text;
BEGIN
    PERFORM pg_advisory_xact_lock(hashtextextended('aioqueue.migrations', 0));
    -- Asked first, because even CREATE ... IF NOT EXISTS needs the right to create.
    IF NOT EXISTS (
        SELECT FROM pg_namespace WHERE nspname = (parse_ident('aioqueue.migrations'))[1]
    ) THEN
        CREATE SCHEMA aioqueue;
    END IF;
    IF NOT EXISTS (
        SELECT FROM pg_tables WHERE ARRAY[schemaname, tablename]::text[] = parse_ident('aioqueue.migrations')
    ) THEN
        CREATE TABLE aioqueue.migrations (
            version    integer PRIMARY KEY,
            applied_at timestamptz NOT NULL DEFAULT now(),
            -- The functions have this name in their text, whatever the schema is renamed to.
            schema     text NOT NULL DEFAULT (parse_ident('aioqueue.migrations'))[1]
        );
    END IF;

    SELECT coalesce(max(version), 0), min(schema) INTO installed, installed_as FROM aioqueue.migrations;
    IF installed_as <> (parse_ident('aioqueue.migrations'))[1] THEN
        RAISE 'It was installed as %, and only works under that name. Rename it back.',
            quote_literal(installed_as);
    ELSIF installed > {latest} THEN
        RETURN;  -- a later release's functions must stay
    ELSIF installed = {latest} THEN
        PERFORM FROM aioqueue.migrations WHERE version = installed AND functions_checksum = '{checksum}';
        IF FOUND THEN
            RETURN;
        END IF;
    END IF;

    IF installed > 0 AND current_setting('transaction_isolation') <> 'read committed' THEN
        RAISE 'Upgrade at the isolation level READ COMMITTED. At %, it would miss the newest jobs.',
            upper(current_setting('transaction_isolation'));
    END IF;

    -- New objects go to the owner of the old ones, even if a superuser runs this.
    SELECT relnamespace, pg_get_userbyid(relowner) INTO namespace, owner
    FROM pg_class WHERE oid = 'aioqueue.migrations'::regclass;
    PERFORM set_config('role', owner, true) WHERE owner <> current_user;

    deadline := clock_timestamp() + make_interval(secs => {patience});
    LOOP
        attempted_at := clock_timestamp();
        -- An attempt that fails is undone, and lets go of its locks.
        BEGIN
            -- Autovacuum only yields to a request that has waited for deadlock_timeout. This lock
            -- mode conflicts with vacuum but not with reads and writes, so it can wait that long.
            PERFORM set_config('lock_timeout', (setting::bigint + 1000)::text, true)
            FROM pg_settings WHERE name = 'deadlock_timeout';
            FOR statement IN
                SELECT format('LOCK %s IN SHARE UPDATE EXCLUSIVE MODE', oid::regclass) FROM pg_class
                WHERE relnamespace = namespace AND relname = ANY (string_to_array('{tables}', ' '))
            LOOP
                EXECUTE statement;
            END LOOP;
            PERFORM set_config('lock_timeout', extract(epoch FROM lock_wait) || 's', true);

            old_relations := ARRAY(SELECT oid FROM pg_class WHERE relnamespace = namespace);
            old_functions := ARRAY(SELECT oid FROM pg_proc WHERE pronamespace = namespace);

{steps}
            EXECUTE $functions$
{functions}
            $functions$;

{grants}
            UPDATE aioqueue.migrations
            SET oldest_supported = {oldest_supported}, functions_checksum = '{checksum}'
            WHERE version = {latest};
            EXIT;
        EXCEPTION WHEN lock_not_available OR deadlock_detected THEN
            PERFORM pg_stat_clear_snapshot();
            SELECT coalesce(string_agg(DISTINCT pid::text, ', '), 'unknown') INTO blockers
            FROM pg_locks JOIN pg_stat_activity USING (pid) JOIN pg_class ON pg_class.oid = relation
            WHERE datname = current_database() AND relnamespace = namespace
              AND pid <> pg_backend_pid() AND coalesce(xact_start < attempted_at, true);
            IF clock_timestamp() > deadline THEN
                RAISE 'Open transactions keep its tables locked (backend pids: %). End them and migrate again.',
                    blockers;
            END IF;
            RAISE WARNING 'the migration is waiting for open transactions (backend pids: %)', blockers;
            PERFORM pg_sleep_for(lock_wait * (3 + 2 * random()));
            -- Below the default deadlock_timeout, so that a deadlock ends this side and not a caller.
            lock_wait := least(2 * lock_wait, '500 ms');
        END;
    END LOOP;

    -- The transaction may go on with the caller's own statements.
    PERFORM set_config('lock_timeout', callers_lock_timeout, true), set_config('role', callers_role, true);
END $migrate$;
