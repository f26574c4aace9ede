-- Applies the changes to semaphores that are locked, and fills their free slots from their waiters.
-- Beyond the slots just freed it lets in about `most` jobs, and leaves the rest to a dispatcher.
-- Returns the lowest id that was let in.
CREATE OR REPLACE FUNCTION aioqueue.admit(changes aioqueue.slot_change[], most integer)
RETURNS bigint LANGUAGE plpgsql AS $$
DECLARE
    tallies constant aioqueue.tally[] := aioqueue.tally_slots(changes, most);
    waiter_rows tid[];
    has_changes boolean;
BEGIN
    SELECT ARRAY(SELECT unnest(waiters) FROM unnest(tallies)),
           EXISTS (SELECT FROM unnest(tallies) WHERE is_changed OR is_cut_short)
    INTO waiter_rows, has_changes;
    IF has_changes THEN
        PERFORM aioqueue.save_tallies(tallies);
    END IF;
    RETURN CASE WHEN waiter_rows <> '{}' THEN aioqueue.let_in(waiter_rows) END;
END $$;

-- Works out each key's room, and locks the waiters that get it.
CREATE OR REPLACE FUNCTION aioqueue.tally_slots(changes aioqueue.slot_change[], most integer)
RETURNS aioqueue.tally[] LANGUAGE plpgsql AS $$
DECLARE
    moment constant timestamptz := clock_timestamp();
    share constant integer := greatest(most / greatest(cardinality(changes), 1), 1);
    most_holders constant integer := aioqueue.most_holders_of_rate();
BEGIN
    RETURN ARRAY(
        SELECT ROW(
            row_id, taken + front.size, paused_until,
            is_changed OR front.size <> returned OR taken + front.size = 0,
            front.size = quota AND quota < room, key, gate,
            CASE WHEN front.has_turns THEN aioqueue.waiters_by_turn(key, front.size) ELSE front.rows END
        )::aioqueue.tally
        FROM (
            SELECT *, least(room, greatest(given_up, share)) AS quota FROM (
                SELECT *, CASE WHEN paused_until IS NULL THEN greatest(least(size - taken, holders_wanted), 0)
                               ELSE 0 END AS room
                FROM (
                    SELECT change.key, semaphore.ctid AS row_id, semaphore.gate, freed + started AS given_up,
                           freed + cooled AS returned, taken - freed - cooled AS taken,
                           CASE WHEN period IS NOT NULL AND coalesce(paused_until IS NOT NULL OR pause > 0, false)
                                THEN nullif(greatest(paused_until, moment + make_interval(secs => pause), moment),
                                            moment) END AS paused_until,
                           paused_until IS NOT NULL OR pause IS NOT NULL AS is_changed, coalesce(size, 1) AS size,
                           CASE WHEN NOT aioqueue.is_large_rate(size, period) THEN NULL
                                -- It had room already, so its starts top it up. In case they have not, so does the
                                -- end of its last cool-down.
                                WHEN has_only_cooled AND paused_until IS NULL AND size - taken > most_holders
                                     AND taken > cooled THEN 0
                                ELSE most_holders - (SELECT count(*)::integer FROM aioqueue.slots WHERE key = change.key)
                           END AS holders_wanted
                    FROM unnest(changes) AS change,
                    LATERAL (SELECT ctid, * FROM aioqueue.semaphores WHERE key = change.key LIMIT 1) AS semaphore
                    LEFT JOIN LATERAL (
                        SELECT size, period FROM aioqueue.gates WHERE name = semaphore.gate LIMIT 1
                    ) AS terms ON true
                    OFFSET 0
                ) AS changed OFFSET 0
            ) AS measured OFFSET 0
        ) AS semaphore,
        LATERAL (
            SELECT count(*)::integer AS size, array_agg(ctid) AS rows, bool_or(turn > 0) AS has_turns FROM (
                SELECT ctid, turn FROM aioqueue.blocked_executions WHERE key = semaphore.key
                ORDER BY rank, turn, job_id LIMIT quota FOR UPDATE SKIP LOCKED
            ) AS first_waiters
        ) AS front);
END $$;

CREATE OR REPLACE FUNCTION aioqueue.save_tallies(tallies aioqueue.tally[]) RETURNS void LANGUAGE plpgsql AS $$
DECLARE
    unused tid[];
    has_room_left boolean;
BEGIN
    SELECT array_agg(row_id) FILTER (WHERE taken <= 0 AND paused_until IS NULL), bool_or(is_cut_short)
    INTO unused, has_room_left FROM unnest(tallies);
    IF unused IS NOT NULL THEN
        DELETE FROM aioqueue.semaphores WHERE ctid = ANY (unused);
    END IF;
    UPDATE aioqueue.semaphores AS semaphore SET taken = tally.taken, paused_until = tally.paused_until
    FROM unnest(tallies) AS tally WHERE semaphore.ctid = tally.row_id AND is_changed;
    IF has_room_left THEN
        -- Each has just had its turn, so it comes after every key with a new waiter.
        PERFORM aioqueue.request_admission(gate, '', 2147483647, array_agg(key))
        FROM unnest(tallies) WHERE is_cut_short GROUP BY gate;
    END IF;
END $$;

-- Gives these waiters their slots and moves them on. Returns the lowest of their ids.
CREATE OR REPLACE FUNCTION aioqueue.let_in(waiter_rows tid[]) RETURNS bigint LANGUAGE plpgsql AS $$
DECLARE
    admitted record;
BEGIN
    WITH waiter AS (
        DELETE FROM aioqueue.blocked_executions WHERE ctid = ANY (waiter_rows) RETURNING *
    ), slot AS (
        INSERT INTO aioqueue.slots (job_id, rank, key) SELECT job_id, rank, key FROM waiter
    )
    SELECT min(job_id) AS lowest_id,
           array_agg(job_id) FILTER (WHERE is_last_hurdle) AS ids,
           array_agg(task) FILTER (WHERE is_last_hurdle) AS tasks,
           array_agg(queue) FILTER (WHERE is_last_hurdle) AS queues,
           array_agg(priority) FILTER (WHERE is_last_hurdle) AS priorities,
           array_agg(bytes) FILTER (WHERE is_last_hurdle) AS sizes,
           array_agg(ROW(job_id, due_at, gates_passed + 1, false)::aioqueue.placement)
               FILTER (WHERE NOT is_last_hurdle) AS placements
    INTO admitted FROM waiter;

    IF admitted.ids IS NOT NULL THEN
        PERFORM aioqueue.insert_runs(
            admitted.ids, admitted.tasks, admitted.queues, admitted.priorities, admitted.sizes);
    END IF;
    IF admitted.placements IS NOT NULL THEN
        PERFORM aioqueue.place_jobs(admitted.placements);
    END IF;
    RETURN admitted.lowest_id;
END $$;
