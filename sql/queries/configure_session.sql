-- Only for a direct connection. The functions count on seeing fresh rows after each lock, and
-- the client keeps its own time limits.
SELECT set_config('default_transaction_isolation', 'read committed', false),
       set_config('statement_timeout', '0', false), set_config('lock_timeout', '0', false),
       set_config('idle_session_timeout', '0', false), set_config('jit', 'off', false),
       -- New in PostgreSQL 17.
       CASE WHEN current_setting('transaction_timeout', true) IS NOT NULL
            THEN set_config('transaction_timeout', '0', false) END,
       -- These end the session, and free its locks, about ten seconds after its machine vanishes
       -- or its client stops reading. Keepalives alone are suspended while data is in flight.
       set_config('tcp_keepalives_idle', '4', false), set_config('tcp_keepalives_interval', '2', false),
       set_config('tcp_keepalives_count', '3', false), set_config('tcp_user_timeout', '10000', false),
       -- Ends a statement that its client has given up on. Servers on other systems may refuse it.
       CASE WHEN version() LIKE '%linux%'
            THEN set_config('client_connection_check_interval', '2s', false) END
