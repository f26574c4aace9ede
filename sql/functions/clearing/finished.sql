-- Deletes jobs that ended more than `age` ago, up to about `most_jobs` and `most_bytes`. Passes over
-- those whose own row is locked. A janitor leaves what another process keeps for longer.
CREATE OR REPLACE FUNCTION aioqueue.clear_finished(
    age interval, most_jobs integer, most_bytes bigint, is_janitor boolean,
    OUT cleared integer, OUT has_more boolean
) LANGUAGE plpgsql
SET enable_seqscan = off SET enable_bitmapscan = off SET enable_sort = off SET jit = off
SET plan_cache_mode = force_generic_plan AS $$
DECLARE
    periods tstzmultirange := tstzmultirange(tstzrange('-infinity', now() - age, '[]'));
    expired bigint[];
    group_rows tid[];
    ids bigint[];
BEGIN
    cleared := 0;
    has_more := false;
    IF NOT is_janitor THEN
        PERFORM pg_advisory_xact_lock(aioqueue.lock_id('finished_groups'));
    ELSIF pg_try_advisory_xact_lock(aioqueue.lock_id('finished_groups')) THEN
        periods := periods - aioqueue.kept_periods();
    ELSE
        RETURN;
    END IF;

    SELECT array_agg(id), array_agg(DISTINCT row_id) FILTER (WHERE row_id IS NOT NULL) INTO expired, group_rows
    FROM (
        SELECT job.* FROM unnest(periods) AS period, LATERAL (
            (SELECT job_id AS id, NULL::tid AS row_id FROM aioqueue.finished_executions
             WHERE finished_at BETWEEN lower(period) AND upper(period) ORDER BY finished_at LIMIT most_jobs)
            UNION ALL
            SELECT unnest(finished.ids), ctid FROM (
                SELECT finished_groups.ids, ctid FROM aioqueue.finished_groups
                WHERE finished_at BETWEEN lower(period) AND upper(period) ORDER BY finished_at LIMIT most_jobs
            ) AS finished
        ) AS job
        LIMIT most_jobs
    ) AS job;

    ids := aioqueue.lock_for_clearing(expired, most_bytes);
    DELETE FROM aioqueue.finished_executions WHERE job_id = ANY (ids);
    PERFORM aioqueue.cut_from_groups(group_rows, ids);
    cleared := aioqueue.delete_bare_jobs(ids, ids);
    has_more := ids <> '{}' AND (cardinality(expired) = most_jobs OR cardinality(ids) < cardinality(expired));
END $$;

-- The times of finishing that some process's `keep_finished` still covers. Forgets those of ended
-- processes that have run out, or that another one covers.
CREATE OR REPLACE FUNCTION aioqueue.kept_periods() RETURNS tstzmultirange LANGUAGE plpgsql AS $$
BEGIN
    UPDATE aioqueue.retentions SET ended_at = now()
    WHERE ended_at IS NULL AND process_id NOT IN (SELECT id FROM aioqueue.processes);
    DELETE FROM aioqueue.retentions AS own
    WHERE ended_at < now() - keep OR ended_at IS NOT NULL AND EXISTS (
        SELECT FROM aioqueue.retentions AS other
        WHERE (other.keep IS NULL OR other.keep >= own.keep)
          AND (coalesce(other.ended_at, 'infinity'), other.process_id) > (own.ended_at, own.process_id));
    RETURN (
        SELECT coalesce(range_agg(tstzrange(now() - keep, ended_at, '(]')), '{}') FROM aioqueue.retentions);
END $$;

-- Locks these jobs. Returns those already gone, and the others, halved until they fit in `most_bytes` or are one.
CREATE OR REPLACE FUNCTION aioqueue.lock_for_clearing(ids bigint[], most_bytes bigint)
RETURNS bigint[] LANGUAGE plpgsql AS $$
DECLARE
    locked bigint[] := ARRAY(SELECT id FROM aioqueue.jobs WHERE id = ANY (ids) FOR UPDATE SKIP LOCKED);
    gone bigint[];
BEGIN
    IF cardinality(locked) < cardinality(ids) THEN
        gone := ARRAY(
            SELECT job_id FROM unnest(ids) AS job_id WHERE (SELECT true FROM aioqueue.jobs WHERE id = job_id) IS NULL);
    END IF;
    WHILE cardinality(locked) > 1 AND aioqueue.stored_bytes(locked) > most_bytes LOOP
        locked := locked[:cardinality(locked) / 2];
    END LOOP;
    RETURN locked || gone;
END $$;

CREATE OR REPLACE FUNCTION aioqueue.stored_bytes(ids bigint[]) RETURNS bigint LANGUAGE plpgsql STABLE AS $$
BEGIN
    RETURN (SELECT coalesce(sum(pg_column_size(arguments) + coalesce(pg_column_size(errors), 0)), 0)
            FROM aioqueue.jobs WHERE id = ANY (ids))
         + (SELECT coalesce(sum(pg_column_size(result)), 0) FROM aioqueue.finished_executions WHERE job_id = ANY (ids));
END $$;

CREATE OR REPLACE FUNCTION aioqueue.cut_from_groups(group_rows tid[], job_ids bigint[])
RETURNS void LANGUAGE plpgsql AS $$
BEGIN
    DELETE FROM aioqueue.finished_groups
    WHERE ctid = ANY (group_rows)
      AND NOT EXISTS (SELECT FROM unnest(ids) AS id WHERE id NOT IN (SELECT unnest(job_ids)));
    UPDATE aioqueue.finished_groups
    SET ids = ARRAY(SELECT id FROM unnest(ids) AS id WHERE id NOT IN (SELECT unnest(job_ids)))
    WHERE ctid = ANY (group_rows) AND ids && job_ids;
END $$;

-- Deletes jobs that have no state any more, sparing the trigger its search. Only those in
-- `possible_ticks` may have come from a schedule. Returns how many it deleted.
CREATE OR REPLACE FUNCTION aioqueue.delete_bare_jobs(ids bigint[], possible_ticks bigint[])
RETURNS integer LANGUAGE plpgsql AS $$
DECLARE
    deleted integer;
BEGIN
    IF possible_ticks IS NOT NULL THEN
        DELETE FROM aioqueue.recurring_executions WHERE job_id = ANY (possible_ticks);
    END IF;
    PERFORM set_config('aioqueue_cascade.skip', 'on', true);
    DELETE FROM aioqueue.jobs WHERE id = ANY (ids);
    GET DIAGNOSTICS deleted = ROW_COUNT;
    PERFORM set_config('aioqueue_cascade.skip', '', true);
    PERFORM aioqueue.note_cleared(ids);
    RETURN deleted;
END $$;
