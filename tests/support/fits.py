"""The findings of a fit, made up."""

import msgspec

from workbench.adapters.offline.compiled import Figures
from workbench.features.maxtext.fit.model import (
    FRACTION_VARIABLE,
    Buffer,
    Card,
    CardFit,
    Collectives,
    Fit,
    Training,
    Trial,
)

GIB = 1 << 30
CARD = Card("gfx942", "AMD Instinct MI300X", 192 * GIB, 144 * GIB)


def trial(batch, temporaries, state=11):
    """The sizes are in GiB."""
    figures = Figures(CARD.target, state * GIB, state * GIB, state * GIB, int(temporaries * GIB), 150, 25, 9)
    return Trial(
        msgspec.structs.replace(figures.against(CARD.limit, "train_step"), batch=batch),
        Training("llama3-8b", batch, 8192, "cudnn_flash_te", "minimal_flash", {"fsdp": 8}, is_packed=False),
        seconds=40,
        host_bytes=0,
        buffers=[
            Buffer(14 * batch * GIB, f"bf16[32,{batch},8192,14336]", "mlp/dot_general, linears.py:95", count=2),
            Buffer(2 * batch * GIB, f"bf16[{batch},8192,128256]", "backward mul, max_utils.py:610"),
        ],
        collectives=[Collectives("all-gather", 5, 3 * GIB, GIB), Collectives("reduce-scatter", 4, GIB // 4, GIB // 8)],
    )


def fit_of(*trials, is_search=False):
    return Fit(
        maxtext="MaxText 0.2.4",
        jax="0.10.2",
        hosts=1,
        gpus_per_host=8,
        fraction_variable=FRACTION_VARIABLE,
        xla_flags=["--xla_gpu_autotune_level=0"],
        is_search=is_search,
        stood_in=True,
        cards=[CardFit(CARD, list(trials))],
    )
