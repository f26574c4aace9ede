-- The keys $1, and the $2 fullest of up to $3 keys that are in use.
SELECT key, gate.name AS gate, coalesce(size, 1) AS size, date_part('epoch', period) AS period,
       coalesce((SELECT taken FROM aioqueue.semaphores WHERE key = wanted.key), 0) AS used,
       coalesce(
           (SELECT job_id FROM aioqueue.blocked_executions WHERE key = wanted.key
            ORDER BY rank, turn, job_id LIMIT 1),
           (SELECT job_id FROM aioqueue.slots WHERE key = wanted.key ORDER BY rank, job_id LIMIT 1)) AS job_id
FROM (
    SELECT unnest($1::text[]) COLLATE "C"
    UNION
    (SELECT key FROM (SELECT * FROM aioqueue.semaphores LIMIT $3) AS semaphore
     JOIN aioqueue.gates ON name = gate
     ORDER BY taken / coalesce(size, 1)::real DESC, taken DESC LIMIT $2)
) AS wanted (key)
CROSS JOIN substring(key FROM '^[^/]*/[^/]*') AS gate (name)
LEFT JOIN aioqueue.gates USING (name)
