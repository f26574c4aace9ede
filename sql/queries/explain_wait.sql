-- Takes no lock. Counts up to $2 earlier waiters.
SELECT EXISTS (SELECT FROM aioqueue.pauses WHERE queue = job.queue) AS paused,
       EXISTS (SELECT FROM aioqueue.run_of(job.id, job.priority)) AND coalesce((
           SELECT NOT bool_or(job.task = ANY (tasks)) FROM aioqueue.processes WHERE 'worker' = ANY (roles)
       ), false) AS awaits_known_task,
       blocked.key, coalesce(gate.size, 1) AS size, date_part('epoch', gate.period) AS period,
       coalesce(taken, 0) AS held,
       to_json(ARRAY(SELECT job_id FROM aioqueue.slots WHERE key = blocked.key ORDER BY rank, job_id LIMIT 10))
           AS holder_ids,
       greatest(paused_until, CASE WHEN aioqueue.is_cooling(blocked.key, taken) THEN gate.period + (
           SELECT started_at FROM aioqueue.cooldowns
           WHERE cooldowns.gate = gate.name AND blocked.key = ANY (keys) AND starts[1] > 0
           ORDER BY started_at LIMIT 1
       ) END) AS next_slot_at,
       (SELECT count(*) FROM (
            SELECT FROM aioqueue.blocked_executions
            WHERE key = blocked.key AND (rank, turn, job_id) < (blocked.rank, blocked.turn, blocked.job_id)
            ORDER BY rank, turn, job_id LIMIT $2
        ) AS earlier) AS ahead,
       suspended.steps AS awaited_steps,
       EXISTS (SELECT FROM aioqueue.pending_endings WHERE job_id = job.id AND ending = 'cancelled') AS is_cancelled,
       CASE WHEN blocked.gates_passed = -1 THEN coalesce(chunk_size, 1) END AS chunk_size, chunk.*,
       (SELECT job_id FROM aioqueue.chunk_leaders WHERE key = blocked.key) AS chunk_leader_id
FROM aioqueue.jobs AS job
LEFT JOIN aioqueue.blocked_executions AS blocked ON blocked.job_id = job.id
LEFT JOIN aioqueue.semaphores AS semaphore ON semaphore.key = blocked.key
LEFT JOIN aioqueue.gates AS gate ON gate.name = CASE gates_passed WHEN 0 THEN job.gate ELSE next_gate END
LEFT JOIN LATERAL (SELECT steps FROM aioqueue.suspended_executions WHERE job_id = job.id LIMIT 1) AS suspended ON true
CROSS JOIN LATERAL (
    SELECT count(*) AS chunk_members, min(due_at) AS chunk_due_at FROM (
        SELECT due_at FROM aioqueue.blocked_executions WHERE key = blocked.key AND blocked.gates_passed = -1
        ORDER BY rank, turn, job_id LIMIT coalesce(chunk_size, 1)
    ) AS member
) AS chunk
WHERE job.id = $1
