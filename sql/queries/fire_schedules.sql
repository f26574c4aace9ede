-- Skips schedules that another scheduler has locked.
SELECT aioqueue.fire_schedules($1::text::jsonb)
