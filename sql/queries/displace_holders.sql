-- Locks the holders' semaphores, and skips locked jobs.
SELECT aioqueue.displace_holders($1, $2)
