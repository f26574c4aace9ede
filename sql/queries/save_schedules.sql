-- Locks in key order. A schedule whose timing is unchanged keeps its next tick.
INSERT INTO aioqueue.recurring_tasks AS saved (key, timing, job, declared_by, next_run_at)
SELECT key, timing, job, $2, next_run_at
FROM jsonb_to_recordset($1::text::jsonb) AS (key text, timing jsonb, job jsonb, next_run_at timestamptz)
ORDER BY key COLLATE "C"
ON CONFLICT (key) DO UPDATE
SET timing = excluded.timing, job = excluded.job, declared_by = excluded.declared_by,
    declared_at = now(),
    next_run_at = CASE WHEN saved.timing - 'missed' = excluded.timing - 'missed'
                       THEN saved.next_run_at ELSE excluded.next_run_at END
WHERE excluded.declared_by IS NOT NULL OR saved.declared_by IS NULL
   OR NOT EXISTS (SELECT FROM aioqueue.processes WHERE saved.key = ANY (schedules))
RETURNING key
