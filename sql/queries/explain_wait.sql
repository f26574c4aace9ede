-- Takes no lock. Counts up to $2 earlier waiters. Until the key's first admission there
-- is no semaphore, and the job's own gate tells the size.
SELECT EXISTS (SELECT FROM aioqueue.pauses WHERE queue = job.queue) AS paused,
       scheduled.awaited_task IS NOT NULL AS awaits_known_task,
       blocked.key,
       coalesce(semaphore.size, (blocked.gates -> 0 -> 'size')::integer) AS size,
       coalesce(semaphore.period, (blocked.gates -> 0 -> 'period')::double precision) AS period,
       coalesce(cardinality(holders) + cooling, 0) AS held,
       to_json(coalesce(holders[:10], '{}'))::text AS holder_ids,
       (SELECT min(ends_at) FROM aioqueue.cooldowns WHERE key = blocked.key) AS next_slot_at,
       (SELECT count(*) FROM (
            SELECT FROM aioqueue.blocked_executions AS other
            WHERE other.key = blocked.key
              AND (other.priority, other.job_id) < (blocked.priority, blocked.job_id)
            ORDER BY other.priority, other.job_id LIMIT $2
        ) AS earlier) AS ahead
FROM aioqueue.jobs AS job
LEFT JOIN aioqueue.scheduled_executions AS scheduled ON scheduled.job_id = job.id
LEFT JOIN aioqueue.blocked_executions AS blocked ON blocked.job_id = job.id
LEFT JOIN aioqueue.semaphores AS semaphore ON semaphore.key = blocked.key
WHERE job.id = $1
