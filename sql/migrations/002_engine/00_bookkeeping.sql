-- Both are set in the row of the version that a migration ends at.
ALTER TABLE aioqueue.migrations
    -- The oldest version whose code can run on this one.
    ADD oldest_supported integer,
    -- Of the files in sql/functions that are installed.
    ADD functions_checksum text;
