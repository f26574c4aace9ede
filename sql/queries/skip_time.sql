-- The interval is in seconds, since a day's length would follow the session's time zone.
SELECT aioqueue.skip_time($1::bigint / 1000000 * interval '1 second' + $1 % 1000000 * interval '1 microsecond')
