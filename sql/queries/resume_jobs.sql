SELECT aioqueue.resume_jobs($1)
