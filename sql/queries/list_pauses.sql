SELECT queue FROM aioqueue.pauses
