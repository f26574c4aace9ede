-- A proxy reports a process id of its own making, which gives it away.
SELECT pg_backend_pid() AS pid, pg_is_in_recovery() AS is_standby,
       current_setting('transaction_read_only')::boolean AS is_read_only,
       current_setting('default_transaction_isolation') AS isolation,
       current_setting('server_encoding') AS encoding
