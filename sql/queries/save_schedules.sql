-- Locks in key order, and with $3 waits only that long for a lock. A schedule whose timing is unchanged
-- keeps its next tick. Returns how many it saved, and its transaction.
WITH saved AS (
    INSERT INTO aioqueue.recurring_tasks AS saved (key, timing, job, declared_by, next_run_at)
    SELECT key, timing, job, $2::bigint, next_run_at
    FROM jsonb_to_recordset($1::text::jsonb) AS given (key text, timing jsonb, job jsonb, next_run_at timestamptz)
    WHERE aioqueue.wait_for_locks($3::text)
      -- Not left to the conflict, which would lock the row.
      AND ($2::bigint IS NOT NULL OR NOT EXISTS (
          SELECT FROM aioqueue.processes, aioqueue.recurring_tasks AS static
          WHERE static.key = given.key AND static.declared_by IS NOT NULL AND static.key = ANY (schedules)))
    ORDER BY key COLLATE "C"
    ON CONFLICT (key) DO UPDATE
    SET timing = excluded.timing, job = excluded.job, declared_by = excluded.declared_by,
        declared_at = now(),
        next_run_at = CASE WHEN saved.timing - 'missed' = excluded.timing - 'missed'
                           THEN saved.next_run_at ELSE excluded.next_run_at END
    WHERE excluded.declared_by IS NOT NULL OR saved.declared_by IS NULL
       OR NOT EXISTS (SELECT FROM aioqueue.processes WHERE saved.key = ANY (schedules))
    RETURNING key
)
SELECT count(*), pg_current_xact_id()::text FROM saved
