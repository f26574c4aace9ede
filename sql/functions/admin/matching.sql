-- Those of the jobs that meet the terms, in no order. The plan is made for each call, which drops the
-- terms that are not given.
CREATE OR REPLACE FUNCTION aioqueue.match_jobs(ids bigint[], terms jsonb) RETURNS bigint[] LANGUAGE plpgsql STABLE
SET enable_seqscan = off SET enable_bitmapscan = off SET jit = off
SET plan_cache_mode = force_custom_plan AS $$
BEGIN
    RETURN ARRAY(
        SELECT id FROM aioqueue.jobs
        -- The subquery hides the ids from the planner, which would weigh each one.
        WHERE id = ANY ((SELECT ids)::bigint[])
          AND (NOT terms ? 'queue' OR queue = terms ->> 'queue')
          AND (NOT terms ? 'task' OR task = terms ->> 'task')
          AND (NOT terms ? 'error_type' OR errors -> -1 ->> 'type' = terms ->> 'error_type')
          AND (NOT terms ? 'queue_pattern' OR queue ~* (terms ->> 'queue_pattern'))
          AND (NOT terms ? 'task_pattern' OR task ~* (terms ->> 'task_pattern'))
          AND (NOT terms ? 'error_type_pattern'
               OR (errors -> -1 ->> 'type') COLLATE "C" ~* (terms ->> 'error_type_pattern'))
          AND (NOT terms ? 'batch_id' OR batch_id = (terms -> 'batch_id')::bigint)
          AND (NOT terms ? 'since' OR enqueued_at >= (terms ->> 'since')::timestamptz)
          AND (NOT terms ? 'until' OR enqueued_at < (terms ->> 'until')::timestamptz));
END $$;

-- The arguments and context of the jobs in whose text all the patterns occur, for the caller to compare:
-- the operators of json fail on a value that holds a NUL anywhere. Past `most_bytes`, in the order of
-- the ids, it stops with a row that has no arguments, for the first job that it has not read.
CREATE OR REPLACE FUNCTION aioqueue.find_values(ids bigint[], patterns text[], most_bytes bigint)
RETURNS TABLE (job_id bigint, arguments json, context jsonb) LANGUAGE plpgsql STABLE
SET enable_seqscan = off SET enable_bitmapscan = off SET jit = off
SET plan_cache_mode = force_generic_plan AS $$
#variable_conflict use_column
DECLARE
    unread bigint;
BEGIN
    IF (SELECT sum(bytes) FROM aioqueue.jobs WHERE id = ANY (ids)) > most_bytes THEN
        SELECT place INTO unread FROM (
            SELECT place, sum(bytes) OVER (ORDER BY place) - bytes AS earlier
            FROM unnest(ids) WITH ORDINALITY AS given (wanted, place),
            LATERAL (SELECT bytes FROM aioqueue.jobs WHERE id = wanted LIMIT 1) AS job
        ) AS sized
        WHERE earlier > most_bytes LIMIT 1;
    END IF;
    RETURN QUERY
    SELECT id, arguments, metadata -> 'context' FROM aioqueue.jobs
    WHERE id = ANY (coalesce(ids[:unread - 1], ids))
      AND (arguments::text || coalesce(metadata ->> 'context', '')) COLLATE "C" ~* ALL (patterns)
    UNION ALL
    SELECT ids[unread], NULL, NULL WHERE unread IS NOT NULL;
END $$;
