SELECT job_id FROM (
    SELECT job_id, row_number() OVER (PARTITION BY process_id ORDER BY claimed_at, job_id) AS place
    FROM aioqueue.claimed_executions, unnest(ids) AS job_id WHERE process_id = ANY ($1::text::bigint[])
) AS claims
WHERE place <= $2 ORDER BY place
