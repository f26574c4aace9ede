-- A job that lets go of what it holds. `ending` is its final state, or null if it will run again.
CREATE TYPE aioqueue.departure AS (
    job_id bigint, gates jsonb, unique_key text, batch_id bigint, ending text
);
