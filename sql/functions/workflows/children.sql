-- Begins steps, and enqueues their children with them. The calls are as for submit_jobs, and their options
-- name their step. Returns the ids in order, with a null for each call whose step had begun before, and
-- the jobs that are lost.
CREATE OR REPLACE FUNCTION aioqueue.start_children(
    holder bigint, job_ids bigint[], claims bigint[], names text, tasks text, queues text, priorities integer[],
    payloads text, options json, OUT lost bigint[], OUT ids bigint[]
) LANGUAGE plpgsql
SET enable_seqscan = off SET enable_bitmapscan = off SET enable_sort = off SET jit = off
SET plan_cache_mode = force_generic_plan AS $$
DECLARE
    wanted record;
    new_ids bigint[];
BEGIN
    lost := aioqueue.lost_claims(holder, job_ids, claims);
    WITH begun AS (
        INSERT INTO aioqueue.steps (job_id, started_at, kind, name)
        SELECT id, clock_timestamp(), 'children', name
        FROM unnest(job_ids, aioqueue.split(names)) AS step (id, name) WHERE id <> ALL (lost)
        ON CONFLICT DO NOTHING RETURNING job_id, name
    )
    SELECT array_agg(place) AS places, array_agg(task) AS tasks, array_agg(queue) AS queues,
           array_agg(priority) AS priorities, array_agg(payload) AS payloads, array_agg(option) AS options
    INTO wanted
    FROM (
        SELECT generate_subscripts(priorities, 1) AS place, unnest(aioqueue.split(tasks)) AS task,
               unnest(aioqueue.split(queues)) AS queue, unnest(priorities) AS priority,
               unnest(aioqueue.split(payloads)) AS payload,
               unnest(aioqueue.options_for_each(options, cardinality(priorities))) AS option
    ) AS call
    WHERE (((option).parent_id, (option).parent_step) IN (TABLE begun)) IS TRUE;
    IF wanted.places IS NULL THEN
        RETURN;
    END IF;

    new_ids := (aioqueue.insert_jobs(
        wanted.tasks, wanted.queues, wanted.priorities, wanted.payloads, wanted.options)).ids;
    INSERT INTO aioqueue.children (child_id, parent_id, step, task)
    SELECT id, (option).parent_id, (option).parent_step, task
    FROM (SELECT unnest(new_ids) AS id, unnest(wanted.tasks) AS task, unnest(wanted.options) AS option) AS child;
    ids := array_fill(NULL::bigint, ARRAY[cardinality(priorities)]);
    FOR n IN 1 .. cardinality(new_ids) LOOP
        ids[wanted.places[n]] := new_ids[n];
    END LOOP;
END $$;

-- Copies the outcomes of those jobs that are children, and has their parents looked at. The lists are
-- parallel, and may end early. Returns whether there were any.
CREATE OR REPLACE FUNCTION aioqueue.report_to_parents(
    ids bigint[], endings text[], results text[], result_errors text[]
) RETURNS boolean LANGUAGE plpgsql AS $$
DECLARE
    parents bigint[];
BEGIN
    WITH child AS (
        UPDATE aioqueue.children
        SET ending = given.ending, result = given.result::json, result_error = given.result_error,
            error = coalesce((SELECT errors -> -1 FROM aioqueue.jobs
                              WHERE id = child_id AND given.ending <> 'finished' AND saved_ending IS NULL), error)
        FROM unnest(ids, endings, results, result_errors) AS given (id, ending, result, result_error)
        -- ANY, because the planner could meet a plain equality by reading the whole table.
        WHERE child_id = ANY (ARRAY[given.id])
        RETURNING parent_id
    )
    SELECT array_agg(DISTINCT parent_id) INTO parents FROM child;
    IF parents IS NOT NULL THEN
        PERFORM aioqueue.leave_notice('suspended', parents);
    END IF;
    RETURN parents IS NOT NULL;
END $$;

-- Saves a step if all its children have ended.
CREATE OR REPLACE FUNCTION aioqueue.collect_children(INOUT begun aioqueue.steps) LANGUAGE plpgsql AS $$
BEGIN
    PERFORM FROM aioqueue.children WHERE (parent_id, step) = (begun.job_id, begun.name) AND ending IS NULL
    ORDER BY task LIMIT 1;
    IF FOUND THEN
        RETURN;
    END IF;
    -- Those that have been retried since the look above were failed then.
    UPDATE aioqueue.children SET saved_ending = coalesce(ending, 'failed')
    WHERE (parent_id, step) = (begun.job_id, begun.name) AND ending IS DISTINCT FROM 'finished';
    UPDATE aioqueue.steps SET saved_at = clock_timestamp() WHERE (job_id, name) = (begun.job_id, begun.name)
    RETURNING * INTO begun;
END $$;

-- The next outcomes of a step's children, up to about `most_bytes`.
CREATE OR REPLACE FUNCTION aioqueue.read_children(
    parent bigint, of_step text, after_id bigint, most integer, most_bytes bigint
) RETURNS TABLE (id bigint, task text, state text, result text, result_error text, error text, has_more boolean)
LANGUAGE plpgsql
SET enable_seqscan = off SET enable_bitmapscan = off SET enable_sort = off SET jit = off
SET plan_cache_mode = force_generic_plan AS $$
#variable_conflict use_column
BEGIN
    FOR id, task, state, result, result_error, error IN
        SELECT child_id, task, coalesce(saved_ending, ending), result::text, result_error, error::text
        FROM aioqueue.children WHERE (parent_id, step) = (parent, of_step) AND child_id > after_id
        ORDER BY parent_id, step, child_id
    LOOP
        most := most - 1;
        most_bytes := most_bytes - coalesce(octet_length(result), 0) - coalesce(octet_length(error), 0);
        has_more := most = 0 OR most_bytes <= 0;
        RETURN NEXT;
        EXIT WHEN has_more;
    END LOOP;
END $$;

-- For failed jobs that are to run again. As children, they are awaited again. As parents, they look at
-- their children afresh if no later step has built on what they saw.
CREATE OR REPLACE FUNCTION aioqueue.reopen_children(ids bigint[]) RETURNS void LANGUAGE plpgsql AS $$
BEGIN
    UPDATE aioqueue.children SET ending = NULL WHERE child_id = ANY (ids);
    WITH reopened AS (
        UPDATE aioqueue.steps AS last SET saved_at = NULL
        WHERE job_id = ANY (ids) AND kind = 'children' AND saved_at > (
            SELECT max(started_at) FROM aioqueue.steps WHERE job_id = last.job_id)
        RETURNING job_id, name
    )
    UPDATE aioqueue.children SET saved_ending = NULL FROM reopened
    WHERE parent_id = ANY (ARRAY[job_id]) AND step = name AND saved_ending IS NOT NULL;
END $$;

-- Of jobs that were cancelled, discarded or deleted: tells their parents, and has up to `most` of their
-- own children cancelled. Returns whether none is left.
CREATE OR REPLACE FUNCTION aioqueue.abandon_children(ids bigint[], most integer) RETURNS boolean LANGUAGE plpgsql AS $$
DECLARE
    orphans bigint[];
BEGIN
    PERFORM aioqueue.report_to_parents(array_agg(child_id), array_agg(coalesce(state, 'cancelled')), NULL, NULL)
    FROM (
        SELECT child_id FROM aioqueue.children
        WHERE child_id = ANY (ids) AND coalesce(ending, 'failed') = 'failed' FOR UPDATE SKIP LOCKED
    ) AS child
    LEFT JOIN aioqueue.ending_of(child_id) ON true;

    orphans := ARRAY(
        SELECT child_id FROM unnest(ids) AS parent, LATERAL (
            SELECT child_id FROM aioqueue.children WHERE parent_id = parent AND ending IS NULL
            ORDER BY step, task LIMIT most FOR UPDATE SKIP LOCKED
        ) AS child LIMIT most);
    UPDATE aioqueue.children SET ending = 'cancelled' WHERE child_id = ANY (orphans);
    PERFORM aioqueue.request_cancellations(orphans);

    RETURN NOT EXISTS (
        SELECT FROM unnest(ids) AS id WHERE coalesce(
            (SELECT true FROM aioqueue.children WHERE parent_id = id AND ending IS NULL ORDER BY step, task LIMIT 1),
            (SELECT true FROM aioqueue.children WHERE child_id = id AND ending IS NULL)));
END $$;
