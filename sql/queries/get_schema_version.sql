SELECT max(version), min(schema) FROM aioqueue.migrations
