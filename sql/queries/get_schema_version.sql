SELECT max(version) FROM aioqueue.migrations
