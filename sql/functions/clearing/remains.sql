-- What jobs have in other tables: steps, children, dependencies, expiries and manual actions. A job may have
-- many thousands of those, so they are cleared after it, in steps of their own.

CREATE OR REPLACE FUNCTION aioqueue.note_cleared(ids bigint[]) RETURNS void LANGUAGE plpgsql AS $$
BEGIN
    PERFORM aioqueue.leave_notice('cleared', ids)
    FROM (SELECT min(id) AS low, max(id) AS high FROM unnest(ids) AS id) AS span
    WHERE coalesce(
        (SELECT true FROM aioqueue.steps WHERE job_id BETWEEN low AND high ORDER BY job_id LIMIT 1),
        (SELECT true FROM aioqueue.dependencies WHERE job_id BETWEEN low AND high ORDER BY job_id LIMIT 1),
        (SELECT true FROM aioqueue.pending_endings WHERE job_id BETWEEN low AND high ORDER BY job_id LIMIT 1),
        (SELECT true FROM aioqueue.manual_actions WHERE job_id BETWEEN low AND high ORDER BY job_id LIMIT 1));
END $$;

-- Returns whether there may be more.
CREATE OR REPLACE FUNCTION aioqueue.clear_remains(most integer, most_bytes bigint) RETURNS boolean LANGUAGE plpgsql
SET enable_seqscan = off SET enable_bitmapscan = off SET enable_sort = off SET jit = off
SET plan_cache_mode = force_generic_plan AS $$
DECLARE
    -- A parent's children must be cancelled before its list of them goes.
    due constant record := aioqueue.due_notices(
        'cleared', most, least(clock_timestamp(), (SELECT due_at FROM aioqueue.first_notice('abandoned'))));
    most_rows constant integer := 5 * most;
    has_deleted boolean;
BEGIN
    IF due.ids IS NULL THEN
        RETURN false;
    END IF;
    WITH steps AS (
        DELETE FROM aioqueue.steps WHERE ctid = ANY (ARRAY(
            SELECT ctid FROM (
                SELECT ctid, sum(pg_column_size(value)) OVER (ROWS BETWEEN UNBOUNDED PRECEDING AND 1 PRECEDING) AS bytes
                FROM aioqueue.steps WHERE job_id = ANY (due.ids) LIMIT most_rows
            ) AS summed WHERE coalesce(bytes, 0) < most_bytes))
        RETURNING 1
    ), children AS (
        DELETE FROM aioqueue.children WHERE ctid = ANY (ARRAY(
            SELECT ctid FROM aioqueue.children WHERE ctid = ANY (ARRAY(
                SELECT ctid FROM (
                    SELECT ctid, sum(pg_column_size(result)) OVER (ROWS BETWEEN UNBOUNDED PRECEDING AND 1 PRECEDING) AS bytes
                    FROM aioqueue.children WHERE parent_id = ANY (due.ids) LIMIT most_rows
                ) AS summed WHERE coalesce(bytes, 0) < most_bytes))
            FOR UPDATE SKIP LOCKED))
        RETURNING 1
    ), dependencies AS (
        DELETE FROM aioqueue.dependencies WHERE ctid = ANY (ARRAY(
            SELECT ctid FROM aioqueue.dependencies WHERE job_id = ANY (due.ids) LIMIT most_rows FOR UPDATE SKIP LOCKED))
        RETURNING 1
    ), endings AS (
        DELETE FROM aioqueue.pending_endings WHERE ctid = ANY (ARRAY(
            SELECT ctid FROM aioqueue.pending_endings WHERE job_id = ANY (due.ids) FOR UPDATE SKIP LOCKED))
    ), actions AS (
        DELETE FROM aioqueue.manual_actions WHERE job_id = ANY (due.ids)
    )
    SELECT EXISTS (TABLE steps UNION ALL TABLE children UNION ALL TABLE dependencies) INTO has_deleted;

    DELETE FROM aioqueue.notices WHERE ctid = ANY (due.row_ids) AND NOT EXISTS (
        SELECT FROM aioqueue.steps WHERE job_id = ANY (ids)
        UNION ALL SELECT FROM aioqueue.children WHERE parent_id = ANY (ids)
        UNION ALL SELECT FROM aioqueue.dependencies WHERE job_id = ANY (ids));
    RETURN FOUND OR has_deleted;
END $$;
