SELECT id, state FROM aioqueue.states_of($1::text::bigint[])
