-- Applies the action $1 to up to $5 of the jobs $2: those that are in a state of $3 and have not
-- changed since $4. Records it as done by $6 through $7. Returns the jobs that qualified.
-- Skips locked rows; locks the jobs' semaphores and batches.
WITH qualified AS MATERIALIZED (
    SELECT job.id, state, attempts, coalesce(latest.serial, 0) + 1 AS serial
    FROM aioqueue.states_of($2::text::bigint[]) AS job
    LEFT JOIN LATERAL (
        SELECT serial, at FROM aioqueue.manual_actions WHERE job_id = job.id
        ORDER BY serial DESC LIMIT 1
    ) AS latest ON true
    WHERE state = ANY ($3::text[]) AND ($4::timestamptz IS NULL OR $4 >= greatest(
        enqueued_at, finished_at, latest.at, (errors -> -1 ->> 'at')::timestamptz,
        CASE WHEN state <> 'scheduled' AND scheduled_at <= now() THEN scheduled_at END))
    LIMIT $5
), recorded AS (
    INSERT INTO aioqueue.manual_actions (job_id, serial, attempts, action, actor, via)
    SELECT id, serial, attempts, $1, $6, $7 FROM qualified
    WHERE (id IN (SELECT unnest(aioqueue.act_on_jobs($1, ARRAY(SELECT id FROM qualified))))) IS TRUE
    RETURNING job_id
)
SELECT id, state, id IN (TABLE recorded) AS is_changed FROM qualified
