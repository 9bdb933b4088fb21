"""The recipe keys that spread a command over nodes, and that watch its steps."""

from workbench.engine.recipe.keys import Group, NumberKey, Options

# A workload takes these keys by listing them among its form's fields.
NODE_KEYS = ("nodes", "ranks_per_node", "stall_timeout")


class NodeOptions(Options):
    GROUP = Group.WORKLOAD

    nodes = NumberKey[int | None](260, "N", "Run the command or MaxText on N Slurm nodes.", label="Nodes", default=None)
    ranks_per_node = NumberKey[int | None](
        261, "N", "Processes on each node, which share its GPUs. By default 1.", label="Ranks a node", default=None
    )
    stall_timeout = NumberKey[int | None](
        262,
        "SECONDS",
        "After this long without a training step, take the stacks and end the run.",
        label="Stall limit",
        default=None,
    )

    @property
    def is_distributed(self) -> bool:
        return bool(self.nodes or self.ranks_per_node)

    @property
    def needs_keepers(self) -> bool:
        """Whether each process of the command is started and watched by a keeper."""
        return self.is_distributed or bool(self.stall_timeout)

    @property
    def node_count(self) -> int:
        return self.nodes or 1

    @property
    def ranks_on_each(self) -> int:
        return self.ranks_per_node or 1

    @property
    def rank_count(self) -> int:
        return self.node_count * self.ranks_on_each
