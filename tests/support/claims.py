"""Claims that no process stands behind."""


async def orphan_ready_jobs(db):
    """Leaves them as a process would that claimed them, died and was pruned."""
    await db.execute("""
        WITH taken AS (DELETE FROM aioqueue.ready_executions RETURNING first_id, last_id)
        INSERT INTO aioqueue.claimed_executions (block, process_id, claim, claimed_at, linked, ids)
        SELECT aioqueue.block_of(id), 999, 1, now(), true, array_agg(id)
        FROM taken, generate_series(first_id, last_id) AS id GROUP BY 1""")
