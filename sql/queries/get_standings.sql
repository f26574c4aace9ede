-- What tells a watcher that a job has changed, without its arguments, errors and result.
SELECT id, state, attempts, progress FROM aioqueue.states_of($1::text::bigint[])
