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
), swept AS (
    -- Actions clear up after cleared jobs, so that clearing pays nothing for this table. They look
    -- at more rows than they add, from a random place, since some jobs stay for good.
    DELETE FROM aioqueue.manual_actions WHERE ctid = ANY (ARRAY(
        SELECT locked.ctid FROM (
            SELECT job_id, serial FROM aioqueue.manual_actions
            WHERE job_id >= (SELECT min(job_id) + floor(random() * (max(job_id) - min(job_id)))::bigint
                             FROM aioqueue.manual_actions)
            ORDER BY job_id LIMIT 4 * (SELECT count(*) FROM qualified)
        ) AS old, LATERAL (
            SELECT ctid FROM aioqueue.manual_actions
            WHERE (job_id, serial) = (old.job_id, old.serial)
              AND (SELECT true FROM aioqueue.jobs WHERE id = old.job_id) IS NULL
            FOR UPDATE SKIP LOCKED
        ) AS locked))
)
SELECT id, state, id IN (TABLE recorded) AS is_changed FROM qualified
