"""Who may use what a migration adds."""

import re

from aioqueue import AioQueue, enqueue_batch
from tests.conftest import execute
from tests.support.pages import examples
from tests.support.programs import ROOT
from tests.upgrades.app import build
from tests.upgrades.databases import restore_version_1, structure
from tests.upgrades.releases import next_release

GRANTS_OF_VERSION_1 = """
    CREATE ROLE app LOGIN;
    GRANT USAGE ON SCHEMA aioqueue TO app;
    GRANT SELECT, INSERT, UPDATE, DELETE ON ALL TABLES IN SCHEMA aioqueue TO app;
    GRANT USAGE ON ALL SEQUENCES IN SCHEMA aioqueue TO app;
"""


def role_for(dsn):
    """Roles belong to the server, which the tests share."""
    return f"user_of_{dsn.rpartition('/')[2]}"


async def grant(dsn, statements):
    """Returns the DSN of the role that they call `app`."""
    await execute(dsn, re.sub(r"\bapp\b", role_for(dsn), statements))
    return dsn.replace("//postgres@", f"//{role_for(dsn)}@")


async def works(dsn):
    async with build(dsn).running() as jobs:
        batch = await enqueue_batch([jobs.tasks["unique_limited"].prepare("works", 0)])
        await jobs.admin.resume("paused")
        return await batch.jobs[0].result(30) == "works" and await jobs.admin.clear_finished()


async def test_the_documented_grants_are_enough_and_cover_later_tables(dsn):
    [documented] = examples(ROOT / "docs/running/upgrading.md", "sql")
    restricted = await grant(dsn, documented)
    assert await works(restricted)
    await execute(dsn, "CREATE TABLE aioqueue.later (id serial)")
    await execute(restricted, "INSERT INTO aioqueue.later DEFAULT VALUES")


async def test_grants_made_for_version_1_extend_to_all_that_is_added(old_dsn, tmp_path, launch):
    no_public_functions = """
        ALTER DEFAULT PRIVILEGES REVOKE EXECUTE ON FUNCTIONS FROM PUBLIC;
        REVOKE EXECUTE ON ALL FUNCTIONS IN SCHEMA aioqueue FROM PUBLIC;
        GRANT EXECUTE ON ALL FUNCTIONS IN SCHEMA aioqueue TO app
    """
    restricted = await grant(old_dsn, GRANTS_OF_VERSION_1 + no_public_functions)
    await AioQueue(old_dsn).migrate()
    assert await works(restricted)

    next_release(tmp_path, breaking=False)
    migration = launch("-m", "aioqueue", "migrate", "--dsn", old_dsn, cwd=tmp_path)
    assert await migration.exit_code() == 0
    await execute(restricted, "SELECT aioqueue.add_note()")


async def test_a_role_that_reads_the_view_keeps_that_and_gains_nothing(old_dsn, old_db):
    reader = await grant(
        old_dsn,
        """CREATE ROLE app LOGIN; GRANT USAGE ON SCHEMA aioqueue TO app;
           GRANT SELECT ON aioqueue.job_states, aioqueue.processes TO app""",
    )
    await AioQueue(old_dsn).migrate()
    await execute(reader, "SELECT count(*) FROM aioqueue.job_states")
    granted = "SELECT table_name FROM information_schema.table_privileges WHERE grantee = $1"
    tables = sorted(name for [name] in await old_db.fetch(granted, role_for(old_dsn)))
    assert tables == ["job_states", "processes"]


async def test_what_a_superuser_adds_belongs_to_the_schemas_owner(blank_dsn):
    database = blank_dsn.rpartition("/")[2]
    owner = await grant(
        blank_dsn, f"CREATE ROLE app LOGIN; GRANT CREATE ON DATABASE {database} TO app"
    )
    await restore_version_1(owner)
    await AioQueue(blank_dsn).migrate()
    assert set(re.findall(r"OWNER TO (\w+)", "\n".join(structure(blank_dsn)))) == {
        role_for(blank_dsn)
    }
    assert await works(owner)
