-- Values of more than $3 bytes are left out, if possible without being unpacked. A result that has no
-- annotation may have its type stored beside it.
SELECT name, kind <> 'wait' AS may_be_wrapped,
       CASE WHEN pg_column_size(value) > $3 THEN NULL WHEN octet_length(value::text) <= $3 THEN value::text END AS value
FROM unnest($2::text[]) AS wanted, LATERAL (
    SELECT name, kind, value FROM aioqueue.steps WHERE (job_id, name) = ($1, wanted) LIMIT 1
) AS step
WHERE value IS NOT NULL
