SELECT arguments::text FROM aioqueue.jobs WHERE id = $1
