SELECT aioqueue.lost_claims($1, $2, $3)
