SELECT aioqueue.declare_tasks($1, $2, $3, $4::text::json)
