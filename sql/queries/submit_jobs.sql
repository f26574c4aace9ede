-- Locks only the unique keys of its jobs, and gives up on those quickly.
SELECT to_json(aioqueue.submit_jobs(
    $1, aioqueue.split($2), aioqueue.split($3), $4::text::integer[], aioqueue.split($5), $6::text::json, $7,
    $8::text::jsonb))::text
