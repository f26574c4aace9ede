-- Deletes bookkeeping that has served its purpose, skipping locked rows. Returns the most rows
-- taken from one table. A receipt's token begins with its time, so the oldest come first.
WITH receipts AS (
    DELETE FROM aioqueue.enqueue_receipts WHERE token = ANY (ARRAY(
        SELECT token FROM (
            SELECT token, created_at FROM aioqueue.enqueue_receipts
            ORDER BY token LIMIT $2::integer
        ) AS oldest WHERE created_at < now() - interval '10 minutes'))
    RETURNING 1
), batches AS (
    DELETE FROM aioqueue.batches WHERE id = ANY (ARRAY(
        SELECT id FROM aioqueue.batches
        WHERE finished_at < now() - make_interval(secs => $1) - interval '1 hour'
          -- A callback that may yet run reads its batch.
          AND NOT EXISTS (
              SELECT FROM unnest(called) AS callback
              WHERE (SELECT true FROM aioqueue.jobs WHERE id = callback)
                AND (SELECT state <> 'failed' FROM aioqueue.ending_of(callback)) IS NOT TRUE)
        LIMIT $2 FOR UPDATE SKIP LOCKED))
    RETURNING 1
), signals AS (
    -- A little late, for a wait that began in time and whose job is just being suspended.
    DELETE FROM aioqueue.signals WHERE id = ANY (ARRAY(
        SELECT id FROM (
            SELECT id, sum(pg_column_size(value)) OVER (ROWS UNBOUNDED PRECEDING) AS bytes FROM (
                SELECT id, value FROM aioqueue.signals WHERE kept_until < now() - interval '1 minute' AND NOT is_new
                ORDER BY kept_until LIMIT $2 FOR UPDATE SKIP LOCKED
            ) AS expired
        ) AS summed WHERE bytes <= 64 * 1024 * 1024))
    RETURNING 1
), settled_gates AS (
    UPDATE aioqueue.gates SET has_narrowed = false WHERE name = ANY (ARRAY(
        SELECT name FROM aioqueue.gates
        WHERE has_narrowed AND revisited_key IS NULL AND NOT EXISTS (
            SELECT FROM aioqueue.semaphores WHERE gate = name AND taken > size)
        FOR NO KEY UPDATE SKIP LOCKED))
), declarations AS (
    DELETE FROM aioqueue.gate_declarations WHERE ctid = ANY (ARRAY(
        SELECT ctid FROM aioqueue.gate_declarations
        WHERE process_id NOT IN (SELECT id FROM aioqueue.processes) FOR UPDATE SKIP LOCKED))
)
SELECT greatest(
    aioqueue.clear_clocks($2), (SELECT count(*) FROM signals),
    CASE WHEN aioqueue.clear_remains($2, 64 * 1024 * 1024) THEN $2 END,
    (SELECT count(*) FROM receipts), (SELECT count(*) FROM batches))
