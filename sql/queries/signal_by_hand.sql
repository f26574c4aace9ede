SELECT aioqueue.signal_by_hand($1, $2, $3, $4, $5, $6, $7, $8)
