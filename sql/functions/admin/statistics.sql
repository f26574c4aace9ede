-- The period of each length that a moment is in, and the oldest of that length that is kept.
CREATE OR REPLACE FUNCTION aioqueue.periods_at(moment timestamptz)
RETURNS TABLE (length interval, start timestamptz, oldest timestamptz) LANGUAGE sql STABLE AS $$
    SELECT length, date_bin(length, moment, 'epoch'), date_bin(length, moment - 60 * length, 'epoch')
    FROM unnest('{1 minute, 30 minutes, 3 hours}'::interval[]) AS length
$$;

CREATE OR REPLACE FUNCTION aioqueue.add_histograms(one jsonb, other jsonb) RETURNS jsonb
LANGUAGE plpgsql IMMUTABLE AS $$
BEGIN
    IF other = '{}' THEN
        RETURN one;
    END IF;
    RETURN one || (
        SELECT jsonb_object_agg(key, value::numeric + coalesce((one -> key)::numeric, 0)) FROM jsonb_each(other));
END $$;

-- Processes share these rows, and lock them in one order. A heartbeat calls this, so it does not wait long.
CREATE OR REPLACE FUNCTION aioqueue.record_runs(totals jsonb) RETURNS void LANGUAGE plpgsql
SET lock_timeout = '100ms' SET jit = off AS $$
BEGIN
    INSERT INTO aioqueue.run_totals AS total
    SELECT period.length, period.start, started, finished, errored, settled, seconds_waited, kind, name,
           run_times, waits
    FROM aioqueue.periods_at(now()) AS period, jsonb_populate_recordset(NULL::aioqueue.run_totals, totals)
    ORDER BY period.length, kind, name
    ON CONFLICT (length, start, kind, name) DO UPDATE
    SET started = total.started + excluded.started, finished = total.finished + excluded.finished,
        errored = total.errored + excluded.errored, settled = total.settled + excluded.settled,
        seconds_waited = total.seconds_waited + excluded.seconds_waited,
        run_times = aioqueue.add_histograms(total.run_times, excluded.run_times),
        waits = aioqueue.add_histograms(total.waits, excluded.waits);
END $$;
