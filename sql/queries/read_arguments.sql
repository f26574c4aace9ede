-- In the order given. A job that has just been deleted by hand gets null, which no task accepts.
SELECT coalesce((SELECT arguments FROM aioqueue.jobs WHERE id = wanted), 'null')
FROM unnest($1::text::bigint[]) AS wanted
