import pytest

from tests.chaos.faults import KINDS


@pytest.mark.timeout(500)
async def test_a_short_run_with_every_kind_of_fault_is_clean(launch):
    run = launch(
        *("-m", "tests.chaos", "--jobs", 20_000, "--faults", len(KINDS)),
        *("--spacing", 1, "--time-limit", 400, "--recovery-limit", 200),
    )
    assert await run.exit_code(timeout=480) == 0, run.output
