-- Skips locked keys.
SELECT aioqueue.sweep_unique_keys($1, $2)
