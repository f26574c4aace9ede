SELECT relation, step, ending, jobs, to_json(ids) AS ids FROM aioqueue.relatives_of($1, $2, $3)
