"""A made-up next release: a copy of this one with one more migration."""

import shutil

from aioqueue._store.migration_script import latest_version
from tests.support.programs import ROOT

THIS, NEXT = latest_version(), latest_version() + 1

_MIGRATION = """
    ALTER TABLE aioqueue.jobs ADD note text;
    ALTER TABLE aioqueue.processes ADD note text;
    ALTER TABLE aioqueue.batches ADD note text;
    ALTER TABLE aioqueue.recurring_tasks ADD note text;
    CREATE TABLE aioqueue.notes (id serial PRIMARY KEY, note text);
"""
_FUNCTIONS = """
    DO $$ BEGIN EXECUTE format(
        'CREATE OR REPLACE VIEW aioqueue.job_states AS SELECT *, 1 AS added FROM (%s) AS old',
        rtrim(pg_get_viewdef('aioqueue.job_states'), ';'));
    END $$;
    CREATE OR REPLACE FUNCTION aioqueue.add_note() RETURNS integer LANGUAGE sql
        AS $$ INSERT INTO aioqueue.notes (note) VALUES ('') RETURNING id $$;
    ALTER FUNCTION aioqueue.enqueue COST 77;
"""


def next_release(directory, *, breaking):
    """Programs that are started in `directory` run it."""
    for name in ("aioqueue", "sql"):
        shutil.copytree(ROOT / name, directory / name)
    migrations = directory / "sql/migrations"
    (migrations / f"{NEXT:03}_notes").mkdir()
    (migrations / f"{NEXT:03}_notes/notes.sql").write_text(_MIGRATION)
    (directory / "sql/functions/zz_notes.sql").write_text(_FUNCTIONS)
    compatibility = migrations / "compatibility.toml"
    listed = compatibility.read_text()
    oldest_supported = NEXT if breaking else listed.split()[-1]
    compatibility.write_text(f"{listed}{NEXT} = {oldest_supported}\n")
    return directory
