-- In pages, as they are now. The statistics may be far behind.
SELECT now(), pg_relation_size('aioqueue.ready_executions') / page AS ready,
       pg_relation_size('aioqueue.claimed_executions') / page AS claimed,
       pg_relation_size('aioqueue.scheduled_executions') / page AS scheduled,
       pg_relation_size('aioqueue.blocked_executions') / page AS blocked,
       pg_relation_size('aioqueue.suspended_executions') / page AS suspended,
       pg_relation_size('aioqueue.failed_executions') / page AS failed
FROM CAST(current_setting('block_size') AS integer) AS page
