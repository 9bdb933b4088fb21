"""A profile as its kernels, and two profiles side by side: what `trace --json` prints."""

import msgspec


class Kernel(msgspec.Struct, frozen=True):
    """All launches of one kernel for one HLO operation. On the CPU, an operation is its own kernel."""

    name: str
    # These three are empty where the profile does not say, as for a copy. `scope` is JAX's name stack.
    op: str
    module: str
    scope: str
    # Over all steps and devices.
    calls: int
    seconds: float
    # For each step and device.
    step_seconds: float
    # False for work that is not repeated with the steps, such as setting the weights up.
    is_in_steps: bool = True


class Profile(msgspec.Struct, frozen=True):
    """A step is one execution of `module`, and `devices` counts the devices that executed it."""

    platform: str
    module: str
    devices: int
    steps: int
    # Slowest first.
    kernels: list[Kernel]
    files: list[str]
    # Reasons to doubt the figures, each a sentence.
    warnings: list[str]

    @property
    def step_seconds(self) -> float:
        return sum(kernel.step_seconds for kernel in self.kernels if kernel.is_in_steps)


class KernelChange(msgspec.Struct, frozen=True):
    """One piece of work in both profiles. Where only one profile has it, the other has its names and no calls."""

    name: str
    op: str
    module: str
    scope: str
    calls: int
    seconds: float
    step_seconds: float
    other_name: str
    other_op: str
    other_calls: int
    # Scaled to the first profile's steps and devices, so that it can be held against `seconds`.
    other_seconds: float
    other_step_seconds: float

    @property
    def change(self) -> float:
        """The seconds that the second profile loses in each step and device."""
        return self.other_step_seconds - self.step_seconds


class ProfileComparison(msgspec.Struct, frozen=True):
    devices: int
    steps: int
    other_devices: int
    other_steps: int
    # Largest change first.
    kernels: list[KernelChange]
    warnings: list[str]
