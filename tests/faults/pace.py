"""How long things take here. AIOQUEUE_TEST_DEFAULTS=1 runs every test at default settings."""

import os

AT_DEFAULTS = os.environ.get("AIOQUEUE_TEST_DEFAULTS") == "1"

SETTINGS = (
    {} if AT_DEFAULTS else {"heartbeat_interval": 0.5, "database_timeout": 3, "shutdown_timeout": 1}
)
SHORT_STALL = {} if AT_DEFAULTS else {"stall_timeout": 5}
"""For the tests that wait for `stall_timeout` to pass."""

PRUNE_AFTER = 8 if AT_DEFAULTS else 2
DATABASE_TIMEOUT = SETTINGS.get("database_timeout", 10)
BLOCK = 60 if AT_DEFAULTS else 6
LONGER_THAN_ANY_THRESHOLD = 320 if AT_DEFAULTS else 7
PATIENCE = 400 if AT_DEFAULTS else 60
