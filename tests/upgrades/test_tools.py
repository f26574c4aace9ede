"""Upgrading with the output of `migrate --sql`."""

import re
import subprocess

import asyncpg
import pytest

from aioqueue._store.connection.cluster import program_directory
from aioqueue._store.migration_script import script
from tests.support.pages import examples
from tests.support.programs import ROOT
from tests.upgrades.databases import structure


def psql(dsn, text):
    command = [program_directory() / "psql", "-X", "--set=ON_ERROR_STOP=1", dsn]
    subprocess.run(command, input=text, text=True, check=True)


async def output_of(program):
    assert await program.exit_code() == 0
    return program.output


async def test_psql_upgrades(old_dsn, dsn, launch):
    printed = await output_of(launch("-m", "aioqueue", "migrate", "--sql"))
    psql(old_dsn, printed)
    psql(old_dsn, printed)
    assert structure(old_dsn) == structure(dsn)


@pytest.mark.parametrize("mode", ["psycopg", "asyncpg", "offline"])
async def test_the_alembic_recipe_upgrades(mode, old_dsn, dsn, tmp_path, launch):
    async def alembic(*command):
        return await output_of(launch("-m", "alembic", *command, cwd=tmp_path))

    driver, template = ("asyncpg", "async") if mode == "asyncpg" else ("psycopg", "generic")
    await alembic("init", "--template", template, "revisions")
    settings = tmp_path / "alembic.ini"
    url = old_dsn.replace("postgresql:", f"postgresql+{driver}:")
    text = re.sub(r"(?m)^sqlalchemy.url = .*", f"sqlalchemy.url = {url}", settings.read_text())
    settings.write_text(text.replace("level = INFO", "level = WARNING"))
    [recipe] = examples(ROOT / "docs/running/upgrading.md", "py")
    versions = tmp_path / "revisions/versions"
    (versions / "upgrade.py").write_text(f"revision, down_revision = 'a', None\n{recipe}")
    (versions / "upgrade.sql").write_text(script("aioqueue"))

    if mode == "offline":
        psql(old_dsn, await alembic("upgrade", "head", "--sql"))
    else:
        await alembic("upgrade", "head")
    assert structure(old_dsn) == structure(dsn)


async def test_the_callers_transaction_keeps_its_settings(old_db):
    async with old_db.transaction():
        await old_db.execute("SET LOCAL lock_timeout = '7s'")
        await old_db.execute(script("aioqueue"))
        assert await old_db.fetchval("SHOW lock_timeout") == "7s"


async def test_a_snapshot_that_would_miss_jobs_is_refused(old_db):
    with pytest.raises(asyncpg.RaiseError, match="READ COMMITTED"):
        async with old_db.transaction(isolation="repeatable_read"):
            await old_db.execute(script("aioqueue"))
