SELECT json_agg(nextval('aioqueue.jobs_id_seq')) FROM generate_series(1, $1::integer)
