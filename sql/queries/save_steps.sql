SELECT aioqueue.save_steps($1, $2, $3, $4, $5, $6, $7)
