"""Reading the GPUs' load from a stand-in for the driver's files."""

import json
import os

import pytest
from click.testing import CliRunner

from tests.support.sysfs import GIB, Sysfs, eight_gpus, mi300x
from workbench.adapters.host import sensors
from workbench.adapters.host.detect import detect_gpus
from workbench.adapters.host.load import LoadMeter
from workbench.adapters.host.sensors import GpuUsage, Sensors
from workbench.engine.records.peaks import GpuPeak, Peaks
from workbench.engine.runs.peaks import raised
from workbench.features.machine.commands import gpus as gpus_command


@pytest.fixture
def sysfs(tmp_path, monkeypatch):
    monkeypatch.setattr(sensors, "ROOT", tmp_path)
    return Sysfs(tmp_path)


def gpus_of(sysfs):
    sysfs.write({"dev/kfd": ""})
    return detect_gpus(None, {}, sysfs.root).gpus


def read(sysfs):
    return Sensors(gpus_of(sysfs)).read()


def test_an_mi300x_gives_its_figures_in_plain_units(sysfs):
    sysfs.add_card(mi300x(busy=97, gib=144, watts=702, celsius=78))
    assert read(sysfs) == [GpuUsage(97, 144 * GIB, 192 * GIB, 702.0, 750.0, 78.0)]


def test_a_card_is_found_by_its_render_node_and_not_by_its_place(sysfs):
    for busy in (10, 20, 30):
        sysfs.add_card(mi300x(busy))
    first, _, third = gpus_of(sysfs)
    assert [usage.busy_percent for usage in Sensors([third, first]).read()] == [30, 10]


def test_a_partition_has_its_cards_sensors_and_its_own_processes(sysfs):
    sysfs.add_card(mi300x(busy=60), partitions=4)
    sysfs.add_card(mi300x(busy=5))
    sysfs.add_process(77, "train", {2: 30, 0: 0})
    usages = read(sysfs)
    assert [(usage.busy_percent, usage.is_partition) for usage in usages] == [(60, True)] * 4 + [(5, False)]
    assert [[process.name for process in usage.processes] for usage in usages] == [[], [], ["train"], [], []]


def test_no_sensor_of_a_sleeping_card_is_read(sysfs):
    device = sysfs.add_card({"power/runtime_status": "suspended"})
    # Reading this would never end.
    os.mkfifo(device / "gpu_busy_percent")
    assert read(sysfs) == [GpuUsage(is_asleep=True)]


def test_a_sensor_that_refuses_or_is_missing_is_unknown_and_not_zero(sysfs):
    device = sysfs.add_card({"mem_info_vram_total": GIB, "mem_info_vram_used": "N/A", "mem_busy_percent": 0})
    (device / "gpu_busy_percent").mkdir()
    assert read(sysfs) == [GpuUsage(memory_total=GIB)]


def test_an_apu_counts_the_hosts_memory_and_has_other_sensors(sysfs):
    memory = {"mem_info_vram_total": GIB, "mem_info_gtt_total": 64 * GIB, "mem_info_gtt_used": 20 * GIB}
    sysfs.add_card(memory | {"hwmon/hwmon2/power1_average": 35_000_000, "hwmon/hwmon2/temp1_input": 51_000})
    assert read(sysfs) == [GpuUsage(None, 20 * GIB, 64 * GIB, watts=35.0, celsius=51.0)]


def test_in_a_container_a_hosts_pid_is_not_taken_for_one_of_its_own(tmp_path, monkeypatch):
    monkeypatch.setattr(sensors, "ROOT", tmp_path)
    sysfs = Sysfs(tmp_path, pid_namespace="pid:[4026532999]")
    sysfs.add_card(mi300x())
    sysfs.add_process(77, "an innocent shell", {0: 30})
    assert [process.label() for process in read(sysfs)[0].processes] == ["process 77"]


@pytest.mark.usefixtures("home")
def test_the_gpus_command_shows_the_same(machine, tmp_path, monkeypatch):
    machine.gpus(*["gfx942"] * 8)
    monkeypatch.setattr(sensors, "ROOT", eight_gpus(tmp_path / "root").root)
    text = CliRunner().invoke(gpus_command).output
    assert all(words in text for words in ("98%", "144/192 GiB", "702 W", "78 °C", "pytest (4711)", "asleep", "RAM"))
    answer = json.loads(CliRunner().invoke(gpus_command, ["--json"]).output)
    assert [gpu["usage"]["busy_percent"] for gpu in answer["gpus"]] == [98, 91, 64, 87, 35, 0, 0, None]
    assert answer["host"]["memory_total"] > answer["host"]["memory_used"] > 0


def test_each_peak_is_the_highest_of_its_own_figure(sysfs):
    device = sysfs.add_card({})
    meter = LoadMeter(gpus_of(sysfs), sysfs.root)
    peaks = Peaks()
    for files in (mi300x(99, 10, 500, 60), mi300x(20, 150, 700, 55), {"power/runtime_status": "suspended"}):
        sysfs.write(files, device)
        peaks = raised(peaks, meter.read())
    assert peaks.gpus == [GpuPeak(0, 99, 150 * GIB, 700, 60)]
    assert peaks.summary().endswith("GPU 99%, 150 GiB, 700 W, 60 °C")
