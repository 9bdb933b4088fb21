"""`explain` on logs in the forms in which people hand them over."""

import bz2
import gzip
import lzma
import subprocess

import pytest

from tests.support.command_line import PROGRAM
from workbench.base.errors import BadInput
from workbench.features.history.causes import find_causes

LOG = "0: starting\n1: RESOURCE_EXHAUSTED: Out of memory while trying to allocate 9GiB.\n"


def causes(home, path, content):
    path.write_bytes(content)
    return find_causes(home, str(path))


@pytest.mark.parametrize(
    ("name", "content"),
    [
        ("job.log.gz", gzip.compress(LOG.encode())),
        ("job.log.bz2", bz2.compress(LOG.encode())),
        ("job.log.xz", lzma.compress(LOG.encode())),
        ("powershell.log", LOG.replace("\n", "\r\n").encode("utf-16")),
        ("both.log.gz", gzip.compress(LOG.encode("utf-16"))),
        ("truncated-while-open.log", b"\0" * 64 + LOG.encode()),
    ],
    ids=lambda value: value if isinstance(value, str) else "",
)
def test_each_form_reads_as_the_plain_log(home, tmp_path, name, content):
    [finding] = causes(home, tmp_path / name, content).findings
    assert (finding.id, finding.line, finding.ranks) == ("gpu-out-of-memory", 2, ["1"])


@pytest.mark.parametrize("name", ["cut.log.gz", "logs.tar.gz", "logs.zip", "job.log.zst"])
def test_what_can_not_be_read_is_not_called_healthy(home, tmp_path, name):
    with pytest.raises(BadInput, match="Unpack the log first"):
        causes(home, tmp_path / name, gzip.compress(LOG.encode())[:-12])


def test_an_empty_log_is_told_apart_from_a_healthy_one(home, tmp_path):
    assert causes(home, tmp_path / "empty.log", b"").is_log_empty
    assert not causes(home, tmp_path / "healthy.log", b"starting\n").is_log_empty


def test_a_log_can_be_piped_in():
    done = subprocess.run([*PROGRAM, "explain", "-"], input=LOG, capture_output=True, text=True, check=True)
    assert "line 2: Rank 1: The GPU ran out of memory" in done.stdout


def test_a_banner_is_no_cause(home, tmp_path):
    banner = f"ERROR:absl:{'=' * 80}\n"
    log = f"{banner}ERROR:absl:The data is not there\n{banner}"
    [finding] = causes(home, tmp_path / "job.log", log.encode()).findings
    assert finding.line == 2
