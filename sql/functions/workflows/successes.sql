-- Passes successes on to the parents and dependents that wait for them. Returns whether there are any.
CREATE OR REPLACE FUNCTION aioqueue.report_successes(ids bigint[], result_ids bigint[], results text[])
RETURNS boolean LANGUAGE plpgsql AS $$
DECLARE
    children bigint[];
    prerequisites bigint[];
BEGIN
    -- One look at each range first, which spares most linked jobs a look of their own.
    SELECT CASE WHEN (SELECT true FROM aioqueue.children WHERE child_id BETWEEN low AND high ORDER BY child_id LIMIT 1)
                THEN ids END,
           CASE WHEN (SELECT true FROM aioqueue.dependencies WHERE prerequisite_id BETWEEN low AND high
                      ORDER BY prerequisite_id LIMIT 1)
                THEN ARRAY(SELECT id FROM unnest(ids) AS id WHERE (
                    SELECT true FROM aioqueue.dependencies WHERE prerequisite_id = id AND ending IS NULL LIMIT 1))
                ELSE '{}' END
    INTO children, prerequisites
    FROM (SELECT min(id) AS low, max(id) AS high FROM unnest(ids) AS id) AS span;

    IF prerequisites <> '{}' THEN
        PERFORM aioqueue.leave_notice('prerequisite', prerequisites);
    END IF;
    IF children IS NULL THEN
        RETURN prerequisites <> '{}';
    END IF;
    RETURN (
        SELECT aioqueue.report_to_parents(array_agg(id), array_agg('finished'::text), array_agg(result), NULL)
        FROM unnest(children) AS id LEFT JOIN unnest(result_ids, results) AS returned (id, result) USING (id)
    ) OR prerequisites <> '{}';
END $$;
