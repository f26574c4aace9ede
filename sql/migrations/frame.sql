-- Installs or upgrades aioqueue's schema. Safe to run again, and from several places at once.
DO $migrate$
DECLARE
    installed integer;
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

    installed := (SELECT coalesce(max(version), 0) FROM aioqueue.migrations);
    IF installed > {latest} THEN
        RETURN;  -- a later release's functions must stay
    ELSIF installed = {latest} THEN
        PERFORM FROM aioqueue.migrations WHERE version = installed AND functions_checksum = '{checksum}';
        IF FOUND THEN
            RETURN;
        END IF;
    END IF;

{steps}
    EXECUTE $functions$
{functions}
    $functions$;
    UPDATE aioqueue.migrations
    SET oldest_supported = {oldest_supported}, functions_checksum = '{checksum}'
    WHERE version = {latest};
END $migrate$;
