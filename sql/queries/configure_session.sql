-- Only for a direct connection. The functions count on seeing fresh rows after each lock, and
-- the client keeps its own time limits.
SELECT set_config('default_transaction_isolation', 'read committed', false),
       set_config('statement_timeout', '0', false), set_config('lock_timeout', '0', false),
       set_config('idle_session_timeout', '0', false), set_config('jit', 'off', false)
