"""rocminfo's output in the forms that older releases and web forms give it."""

import random

import pytest

from tests.support.stand_ins import agent, listing
from workbench.adapters.host.rocminfo import read_rocminfo


@pytest.mark.parametrize("seed", range(10))
def test_a_listing_reads_the_same_without_its_line_breaks(seed):
    chance = random.Random(seed)
    names = ["AMD Instinct MI210", "", "Radeon Graphics"]
    gpus = [
        agent(target, marketing=chance.choice(names), apu=chance.random() < 0.5) for target in ("gfx90a", "gfx1100")
    ]
    text = listing(agent("A Processor", kind="CPU"), *gpus)
    pasted = "".join(line.strip() + chance.choice([" ", "  ", "\t"]) for line in text.splitlines())
    assert read_rocminfo(pasted) == read_rocminfo(text)
    assert len(read_rocminfo(pasted)[0]) == 2


@pytest.mark.parametrize(
    ("output", "problem", "words"),
    [
        ("hsa api call failure at line 9, file: a.cc. Call returned 4104", "hsa_out_of_resources", "/dev/dri"),
        ("hsa api call failure at line 9, file: a.cc. Call returned 4096", "hsa_error", "status 4096"),
        ("ROCm initialization failed: 4104", "hsa_out_of_resources", "/dev/dri"),
        ("ROCm initialization failed", "hsa_error", "did not start"),
        ("ROCm initialization failed\nROCk module is NOT loaded", "module_not_loaded", "modprobe"),
        ('ROCm initialization failed\nUser is not member of "video" group', "kfd_permission_denied", "-aG video"),
        ("Unable to open /dev/kfd read-write: Bad address me is member of a group", "kfd_open_failed", "address."),
        ("WSL environment detected.\nhsa_init Failed, no GPU", "wsl_no_gpu", "Windows driver"),
        ("WSL environment detected.\nHSA_STATUS_ERROR_OUT_OF_RESOURCES", "hsa_out_of_resources", "supports WSL"),
        ("hsa_init Failed, no GPU", "hsa_error", "lspci"),
    ],
)
def test_each_wording_of_a_failure_is_known(output, problem, words):
    gpus, found = read_rocminfo(output)
    assert (gpus, found.id) == ([], problem)
    assert words in f"{found.message} {found.fix}"
    assert ("WSL" in found.fix) == ("WSL" in output)
