-- A worker's one round trip: settles its last jobs, then claims more. Locks the settled claims, then
-- their semaphores and batches; skips locked ready rows.
SELECT to_json(cancelled), was_awaited, to_json((claim).ids), (claim).tasks, (claim).queues, (claim).arguments,
       to_json((claim).attempts), to_json((claim).seconds_waited), (claim).gate_keys, (claim).details,
       (claim).postponements, (claim).has_more, (claim).search_seconds, (claim).marks
FROM (
    SELECT (settled).cancelled, (settled).was_awaited, aioqueue.claim_jobs(
               $1, $10, $11, $12, $13, $14, $15::text::integer[], $16::text::bigint[], $17::text::integer[],
               (settled).lowest_placed, $18) AS claim
    FROM (
        SELECT aioqueue.settle_jobs(
                   $1, $2::text::bigint[], $3::text::bigint[], $4::text::bigint[], aioqueue.split($5), $6::text::json,
                   $7::text::bigint[], $8::text::bigint[], $9) AS settled
        OFFSET 0
    ) AS settling
    OFFSET 0
) AS claiming
