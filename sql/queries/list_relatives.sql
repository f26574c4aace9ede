SELECT relation, step, ending, jobs, ids FROM aioqueue.relatives_of($1, $2, $3)
