INSERT INTO aioqueue.activity AS total VALUES (date_trunc('minute', now()), $1, $2, $3, $4, $5)
ON CONFLICT (minute, process_id) DO UPDATE
SET started = total.started + excluded.started, finished = total.finished + excluded.finished,
    errored = total.errored + excluded.errored,
    seconds_waited = total.seconds_waited + excluded.seconds_waited
