-- Holds the lock that prune_processes tries, for as long as the session lasts.
SELECT pg_advisory_lock_shared(hashtextextended('aioqueue.processes', $1))
