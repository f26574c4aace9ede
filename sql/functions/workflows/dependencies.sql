-- Suspends those of the new jobs that have a prerequisite which has not finished, and returns the
-- others. `ids` and `options` are those of all the calls, duplicates too.
CREATE OR REPLACE FUNCTION aioqueue.suspend_dependents(
    placements aioqueue.placement[], ids bigint[], options aioqueue.job_options[]
) RETURNS aioqueue.placement[] LANGUAGE plpgsql AS $$
DECLARE
    edges aioqueue.dependencies[];
    missing bigint;
    dependents bigint[];
BEGIN
    -- Any other that is missing has been cleared. Since ids only rise, no graph has a cycle.
    SELECT array_agg(ROW(id, prerequisite, ending)::aioqueue.dependencies),
           array_agg(DISTINCT id) FILTER (WHERE ending IS NULL),
           min(prerequisite) FILTER (
               WHERE prerequisite >= id OR (SELECT true FROM aioqueue.jobs WHERE id = prerequisite) IS NULL
                     AND pg_xact_status(transaction::text::xid8) <> 'committed')
    INTO edges, dependents, missing
    FROM (SELECT unnest(ids) AS id, unnest(options) AS option) AS job,
         unnest((option).prerequisites, (option).prerequisite_transactions) AS listed (prerequisite, transaction),
         LATERAL (SELECT (SELECT state FROM aioqueue.ending_of(prerequisite) WHERE state = 'finished')) AS known (ending)
    WHERE id IN (SELECT job_id FROM unnest(placements));
    IF missing IS NOT NULL THEN
        RAISE invalid_parameter_value USING MESSAGE = format(
            'after= names job %s, which does not exist or has not been committed. '
            'Enqueue both with one conn, or commit that one first.', missing);
    END IF;

    INSERT INTO aioqueue.dependencies SELECT * FROM unnest(edges);
    INSERT INTO aioqueue.suspended_executions (job_id, suspended_at, due_at, gates_passed, may_drop, queue)
    SELECT job_id, clock_timestamp(), due_at, 0, may_drop IS TRUE, (SELECT queue FROM aioqueue.jobs WHERE id = job_id)
    FROM unnest(placements) WHERE job_id IN (SELECT unnest(dependents));
    PERFORM aioqueue.leave_notice('prerequisite', array_agg(DISTINCT prerequisite_id))
    FROM unnest(edges) WHERE ending IS NULL;
    RETURN ARRAY(SELECT job FROM unnest(placements) AS job WHERE job_id NOT IN (SELECT unnest(dependents)));
END $$;

-- Gives up to `most` of the open dependencies on these jobs an ending. Returns the jobs that had them.
CREATE OR REPLACE FUNCTION aioqueue.close_dependencies(prerequisites bigint[], new_ending text, most integer)
RETURNS bigint[] LANGUAGE plpgsql AS $$
DECLARE
    dependents bigint[];
BEGIN
    WITH closed AS (
        UPDATE aioqueue.dependencies SET ending = new_ending WHERE ctid = ANY (ARRAY(
            SELECT ctid FROM aioqueue.dependencies WHERE prerequisite_id = ANY (prerequisites) AND ending IS NULL
            ORDER BY prerequisite_id LIMIT most))
        RETURNING job_id
    )
    SELECT coalesce(array_agg(job_id), '{}') INTO dependents FROM closed;
    RETURN dependents;
END $$;

-- Acts on what has become of jobs that others depend on. Returns the dependents that may start.
CREATE OR REPLACE FUNCTION aioqueue.check_prerequisites(ids bigint[], most integer)
RETURNS bigint[] LANGUAGE plpgsql AS $$
DECLARE
    finished bigint[];
    abandoned bigint[];
    running bigint[];
    dependents bigint[];
BEGIN
    SELECT array_agg(id) FILTER (WHERE state = 'finished' OR state IS NULL AND id NOT IN (
               SELECT unnest(notices.ids) FROM aioqueue.notices WHERE subject = 'abandoned')),
           array_agg(id) FILTER (WHERE state IN ('cancelled', 'discarded')),
           array_agg(id) FILTER (WHERE state = 'claimed')
    INTO finished, abandoned, running
    FROM unnest(ids) AS listed (id) LEFT JOIN aioqueue.states_of(ids) USING (id);

    PERFORM aioqueue.leave_notice('abandoned', abandoned);
    -- One that is being settled just now may have looked for its dependents too early.
    PERFORM aioqueue.leave_notice('prerequisite', running, '1 second');
    dependents := aioqueue.close_dependencies(finished, 'finished', most);
    IF cardinality(dependents) = most THEN
        PERFORM aioqueue.leave_notice('prerequisite', finished);
    END IF;
    RETURN ARRAY(
        SELECT id FROM (SELECT DISTINCT unnest(dependents) AS id) AS dependent WHERE (
            SELECT true FROM aioqueue.dependencies WHERE job_id = id AND ending IS DISTINCT FROM 'finished'
            ORDER BY ending LIMIT 1) IS NULL);
END $$;
