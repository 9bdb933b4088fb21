"""The recipe keys of a bisection."""

from workbench.engine.recipe import readers
from workbench.engine.recipe.keys import NumberKey, Options, SwitchKey, TextKey

RELEASES = "releases"


class BisectOptions(Options):
    ONLY_FOR = "bisect"

    good = TextKey(
        59,
        "SOURCE",
        "A commit, or with --in releases a release, where it works.",
        label="Good commit",
        read=readers.source,
    )
    bad = TextKey(60, "SOURCE", "One where it does not.", label="Bad commit", read=readers.source)
    bisect_in = TextKey(
        61,
        "jax|xla|releases",
        "Search one repository, or published releases. By default both repositories.",
        label="Search only",
        choices=["jax", "xla", RELEASES],
        flag="--in",
    )
    good_xla = TextKey(62, "SOURCE", "The good end's XLA, if not its pin.", label="Good XLA", read=readers.source)
    bad_xla = TextKey(63, "SOURCE", "The bad end's XLA, if not its pin.", label="Bad XLA", read=readers.source)
    find_fix = SwitchKey(64, "", "The bad end is the older one. Ancestry says so by itself.", label="Find a fix")
    metric = TextKey(
        65,
        "REGEX",
        "Judge by a number: 'step-time', or a pattern's group.",
        label="By a number",
        read=readers.regex,
        also_for=["ab"],
    )
    manual = SwitchKey(66, "", "You give each verdict.", label="Judge by hand")
    repeats = NumberKey[int | None](
        67, "N", "Passes that confirm the answer. By default 5, or more if flaky.", label="Repeats", default=None
    )
    any_failure = SwitchKey(68, "", "Count failures that differ from the bad end's.", label="Any failure")
