-- Locks the semaphores that it changes.
SELECT aioqueue.apply_terms($1::text::jsonb, $2, $3)
