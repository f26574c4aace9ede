-- Two transactions that overlap cannot see each other, as when a job ends while another begins to wait
-- for it. So each leaves a notice, and whichever commits last has a dispatcher look at both.

CREATE OR REPLACE FUNCTION aioqueue.leave_notice(subject text, ids bigint[], delay interval DEFAULT '0')
RETURNS void LANGUAGE plpgsql AS $$
DECLARE
    ids_per_row constant integer := 200;
BEGIN
    INSERT INTO aioqueue.notices (due_at, subject, ids)
    SELECT clock_timestamp() + delay, subject, array_agg(id)
    FROM unnest(ids) WITH ORDINALITY AS listed (id, n) GROUP BY (n - 1) / ids_per_row;
END $$;

-- The oldest due notices of a subject that make up about `most` ids, locked.
CREATE OR REPLACE FUNCTION aioqueue.due_notices(
    of_subject text, most integer, due_by timestamptz, OUT row_ids tid[], OUT ids bigint[]
) LANGUAGE plpgsql AS $$
DECLARE
    notice record;
BEGIN
    FOR notice IN
        SELECT ctid, notices.ids FROM aioqueue.notices WHERE subject = of_subject AND due_at <= due_by
        ORDER BY due_at FOR UPDATE SKIP LOCKED
    LOOP
        row_ids := row_ids || notice.ctid;
        ids := ids || notice.ids;
        EXIT WHEN cardinality(ids) >= most;
    END LOOP;
END $$;

CREATE OR REPLACE FUNCTION aioqueue.take_notices(subject text, most integer) RETURNS bigint[]
LANGUAGE plpgsql AS $$
DECLARE
    due constant record := aioqueue.due_notices(subject, most, clock_timestamp());
BEGIN
    IF due.ids IS NULL THEN
        RETURN NULL;
    END IF;
    DELETE FROM aioqueue.notices WHERE ctid = ANY (due.row_ids);
    RETURN ARRAY(SELECT DISTINCT unnest(due.ids));
END $$;

CREATE OR REPLACE FUNCTION aioqueue.first_notice(of_subject text) RETURNS TABLE (due_at timestamptz)
LANGUAGE sql STABLE AS $$
    SELECT due_at FROM aioqueue.notices WHERE subject = of_subject ORDER BY due_at LIMIT 1
$$;
