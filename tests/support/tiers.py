"""Puts each test in exactly one tier, so that `-m` can choose by it.

A test's own marker decides. Without one, its fixtures and its file do, and the slowest tier wins.
"""

from pathlib import Path

TESTS = Path(__file__).parents[1]
TIERS = ("first_run", "system", "process", "quick")
# What `pytest` runs when it is given no path, no -m and no -k.
USUAL_TIERS = "quick or first_run"

_FIXTURES = {
    "system": {"warm_home", "terminal"},
    "process": {"cli", "jax_python", "stand_in_python", "downloads"},
}
# These start slow programs or very many, or go long ways through the app, without the help of a fixture above.
_PATHS = {
    "system": ("system",),
    "process": (
        "adapters/envs/test_install.py",
        "adapters/testing/test_accounting.py",
        "tui/test_daily_work.py",
        "tui/test_form.py",
        "tui/test_screens.py",
        "adapters/bazel/test_outside_inputs.py",
        "adapters/sources/test_picks.py",
        "adapters/sources/test_watcher.py",
        "features/wheels/test_keys.py",
        "engine/test_pins.py",
    ),
}
# Each of these takes about a minute or more, and would otherwise come near the end and leave a core idle.
_LONG_FILES = ("system/test_tour.py", "tui/test_snapshots.py", "tui/test_terminal.py")


def tier_of(test):
    for marker in test.iter_markers():
        if marker.name in TIERS:
            return marker.name
    for tier in ("system", "process"):
        if _FIXTURES[tier] & set(test.fixturenames):
            return tier
        if any(test.path.is_relative_to(TESTS / path) for path in _PATHS[tier]):
            return tier
    return "quick"


def sort_slowest_first(tests):
    """Put the files of the slowest tiers first, so that the test processes end together.

    The first run comes before all others, and so meets a Bazel that has built nothing.
    """
    ranks = {}
    for test in tests:
        rank = TIERS.index(tier_of(test))
        ranks[test.path] = min(rank, ranks.get(test.path, rank))
    for file in _LONG_FILES:
        ranks[TESTS / file] = TIERS.index("system") - 0.5
    tests.sort(key=lambda test: ranks[test.path])
