-- Locks only the unique keys of its jobs, and gives up on those quickly.
SELECT to_json(aioqueue.submit_jobs(
    $1, $2, $3, $4::text::integer[], $5, $6::text::json, $7, $8::text::jsonb))::text
