-- Locks one job's row and nothing else, so it cannot be part of a deadlock.
-- It does not wait for the disk, which would hold up the job and a connection for a mere report.
UPDATE aioqueue.jobs SET progress = $4::text::jsonb
WHERE id = $1 AND EXISTS (SELECT FROM aioqueue.claim_of($1) WHERE process_id = $2 AND claim = $3)
RETURNING set_config('synchronous_commit', 'off', true)
