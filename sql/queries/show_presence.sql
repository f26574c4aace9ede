-- Holds the lock that prune_processes tries, for as long as the session lasts. The keepalives
-- end the session within about ten seconds if its machine vanishes.
SELECT pg_advisory_lock_shared(hashtextextended('aioqueue.processes', $1)),
       set_config('tcp_keepalives_idle', '4', false), set_config('tcp_keepalives_interval', '2', false),
       set_config('tcp_keepalives_count', '3', false)
