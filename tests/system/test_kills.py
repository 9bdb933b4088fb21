from tests.support.kills import kill_and_recover


def test_kills_at_random_moments_leave_nothing_running_no_bad_wheel_and_a_next_run_that_passes(practice):
    assert len(kill_and_recover(practice, 5, seed=1)) >= 3
