-- The jobs that one job is tied to, in groups, each with its first `most_named` ids. A group's ending is null
-- while its jobs may yet end, and such children are grouped by step. It reads `most` rows of each kind.
CREATE OR REPLACE FUNCTION aioqueue.relatives_of(job bigint, most integer, most_named integer)
RETURNS TABLE (relation text, step text, ending text, jobs bigint, ids bigint[]) LANGUAGE plpgsql STABLE
SET enable_seqscan = off SET enable_bitmapscan = off SET enable_sort = off SET jit = off
SET plan_cache_mode = force_generic_plan AS $$
#variable_conflict use_column
BEGIN
    RETURN QUERY
    SELECT relation, step COLLATE "default", ending, count(*), (array_agg(id))[:most_named] FROM (
        SELECT tie.relation, NULL AS step, NULL AS ending, tie.id
        FROM aioqueue.jobs, LATERAL (VALUES
            ('parent', parent_id), ('handler', handler_id),
            ('cause', CASE WHEN metadata ->> 'cause' ~ '^[0-9]{1,18}$' THEN (metadata ->> 'cause')::bigint END)
        ) AS tie (relation, id)
        WHERE jobs.id = job AND tie.id IS NOT NULL
        UNION ALL
        (SELECT 'children', step, NULL, child_id FROM aioqueue.children WHERE parent_id = job AND ending IS NULL
         ORDER BY step, task LIMIT most)
        UNION ALL
        SELECT 'children', NULL, ending, child_id FROM (
            SELECT ending, child_id FROM aioqueue.children WHERE parent_id = job ORDER BY step, child_id LIMIT most
        ) AS child WHERE ending IS NOT NULL
        UNION ALL
        -- One that has failed stays open, since it may be retried.
        (SELECT 'prerequisites', NULL,
                coalesce(ending, (SELECT 'failed' FROM aioqueue.failed_executions WHERE job_id = prerequisite_id)),
                prerequisite_id
         FROM aioqueue.dependencies WHERE job_id = job ORDER BY prerequisite_id LIMIT most)
        UNION ALL
        (SELECT 'dependents', NULL, NULL, job_id FROM aioqueue.dependencies WHERE prerequisite_id = job
         ORDER BY dependencies.ending LIMIT most)
    ) AS relative
    GROUP BY relation, step, ending;
END $$;
