"""What a run's record keeps of its builds."""

import msgspec


class BuildStats(msgspec.Struct):
    """The sums over all of a run's calls of Bazel."""

    actions_run: int = 0
    cache_hits: int = 0
    remote_cache_hits: int = 0
    bazel_calls: int = 0
    bazel_seconds: float = 0.0
    critical_path_seconds: float = 0.0
    # The seconds that each action took, slowest first.
    slowest_actions: dict[str, int] = {}
    # What Bazel said of a remote cache that failed it. Its exit code says nothing of that.
    remote_cache_problem: str = ""

    @property
    def hit_rate(self) -> float:
        return self.cache_hits / max(self.cache_hits + self.actions_run, 1)
