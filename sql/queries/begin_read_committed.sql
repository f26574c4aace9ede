-- The timeout frees the locks of a client that freezes before it commits.
BEGIN ISOLATION LEVEL READ COMMITTED; SET LOCAL idle_in_transaction_session_timeout = '5s'
