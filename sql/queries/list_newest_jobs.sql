-- Looks at the $3 newest jobs under the id $2 that are in the state $1, or have "ended". Returns those
-- that ended from $7 to $8 and that their state's row does not rule out, and the id to go on from.
WITH RECURSIVE priorities (priority) AS (
    SELECT min(priority) FROM aioqueue.ready_executions WHERE last_id > 0
    UNION ALL
    SELECT (SELECT min(priority) FROM aioqueue.ready_executions
            WHERE last_id > 0 AND priority > priorities.priority)
    FROM priorities WHERE priority IS NOT NULL
), queue_priorities (priority) AS (
    SELECT min(priority) FROM aioqueue.ready_executions WHERE queue = $4::text
    UNION ALL
    SELECT (SELECT min(priority) FROM aioqueue.ready_executions
            WHERE queue = $4 AND priority > queue_priorities.priority)
    FROM queue_priorities WHERE priority IS NOT NULL
), has_turns AS (
    SELECT EXISTS (SELECT FROM queue_priorities, aioqueue.turns_in($4, false, priority) WHERE head IS NOT NULL)
), seen (id, may_match) AS (
    (SELECT id, true FROM aioqueue.jobs WHERE $1::text IS NULL AND id < $2 ORDER BY id DESC LIMIT $3)
    UNION ALL
    (SELECT job_id, $4 IS NULL OR queue = $4 FROM aioqueue.scheduled_executions
     WHERE $1 = 'scheduled' AND job_id < $2 ORDER BY job_id DESC LIMIT $3)
    UNION ALL
    (SELECT job_id, $4 IS NULL OR queue = $4 FROM aioqueue.blocked_executions
     WHERE $1 = 'blocked' AND job_id < $2 ORDER BY job_id DESC LIMIT $3)
    UNION ALL
    (SELECT job_id, $4 IS NULL OR queue = $4 FROM aioqueue.suspended_executions
     WHERE $1 = 'suspended' AND job_id < $2 ORDER BY job_id DESC LIMIT $3)
    UNION ALL
    (SELECT id, true FROM priorities, aioqueue.newest_in_runs($2, $3, priority, NULL) AS id
     WHERE $1 = 'ready' AND ($4 IS NULL OR (TABLE has_turns)) ORDER BY id DESC LIMIT $3)
    UNION ALL
    -- Ready jobs are indexed by queue, so other queues' backlogs need not fill the window.
    (SELECT id, true FROM queue_priorities, aioqueue.newest_in_runs($2, $3, priority, $4) AS id
     WHERE $1 = 'ready' AND $4 IS NOT NULL AND NOT (TABLE has_turns) ORDER BY id DESC LIMIT $3)
    UNION ALL
    (SELECT id, true FROM aioqueue.claimed_executions, unnest(ids) AS id
     WHERE $1 = 'claimed' AND id < $2 ORDER BY id DESC LIMIT $3)
    UNION ALL
    ((SELECT job_id, ($4 IS NULL OR queue = $4) AND ($5::text IS NULL OR task = $5)
                     AND ($6::text IS NULL OR error_type = $6)
                     AND failed_at <@ tstzrange($7, $8)
      FROM aioqueue.failed_executions
      WHERE $1 IN ('failed', 'ended') AND job_id < $2 ORDER BY job_id DESC LIMIT $3)
     UNION ALL
     (SELECT job_id, $1 IN (state, 'ended') AND finished_at <@ tstzrange($7, $8)
      FROM aioqueue.finished_executions
      WHERE $1 IN ('finished', 'discarded', 'cancelled', 'ended') AND job_id < $2
      ORDER BY job_id DESC LIMIT $3)
     UNION ALL
     SELECT job_id, ended_at <@ tstzrange($7, $8) FROM aioqueue.newest_in_groups($2, $3)
     WHERE $1 IN ('finished', 'ended')
     ORDER BY 1 DESC LIMIT $3)
)
SELECT to_json(ARRAY(SELECT id FROM seen WHERE may_match ORDER BY id DESC))::text,
       (SELECT min(id) FROM seen HAVING count(*) = $3)
