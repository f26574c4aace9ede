"""Makes one database refuse new rows as if its disk or its memory were full.

Updates pass, as heartbeats do on a full disk, since they find room in the page that they change.
"""

from contextlib import asynccontextmanager

# The switch is a sequence, since that is cheap to read and the same in every snapshot.
_TRIGGERS = """
    CREATE SEQUENCE is_short MINVALUE 0;
    CREATE SEQUENCE refusals;
    CREATE FUNCTION refuse() RETURNS trigger LANGUAGE plpgsql AS $$ BEGIN
        PERFORM nextval('public.refusals');
        RAISE 'none left' USING ERRCODE = '{condition}';
    END $$;
    DO $$ DECLARE name text; BEGIN
        FOR name IN SELECT tablename FROM pg_tables WHERE schemaname = 'aioqueue' LOOP
            EXECUTE format('CREATE TRIGGER refuse BEFORE INSERT ON aioqueue.%I FOR EACH ROW '
                           'WHEN (pg_sequence_last_value(''public.is_short'') = 1) '
                           'EXECUTE FUNCTION refuse()', name);
        END LOOP;
    END $$
"""


async def prepare(db, condition="disk_full"):
    """Once, before anything else uses the tables. The sequence `refusals` counts those."""
    await db.execute(_TRIGGERS.format(condition=condition))


@asynccontextmanager
async def lasting(db):
    await db.execute("SELECT setval('is_short', 1)")
    try:
        yield
    finally:
        await db.execute("SELECT setval('is_short', 0)")
