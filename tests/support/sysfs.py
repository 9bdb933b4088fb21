"""A stand-in for the files of the amdgpu driver."""

from workbench.adapters.host.kfd import NODES

GIB = 1 << 30
HOSTS_PID_NAMESPACE = "pid:[4026531836]"


class Sysfs:
    """`root` takes the place of /. Node 0 is the CPU, as on a real machine."""

    def __init__(self, root, pid_namespace=HOSTS_PID_NAMESPACE):
        self.root = root
        self._nodes = 1
        self._cards = 0
        self.write({f"{NODES}/0/properties": "cpu_cores_count 64\nsimd_count 0"})
        (root / "proc/self/ns").mkdir(parents=True)
        (root / "proc/self/ns/pid").symlink_to(pid_namespace)

    def write(self, files, under=""):
        for name, text in files.items():
            path = self.root / under / name
            path.parent.mkdir(parents=True, exist_ok=True)
            path.write_text(f"{text}\n")

    def add_card(self, files, partitions=1):
        """Add a card whose device has these files. Return that device's folder."""
        self._cards += 1
        first_minor = self._minor_of(self._nodes)
        for partition in range(partitions):
            properties = {
                "simd_count": 1216 // partitions,
                "simd_per_cu": 4,
                "gfx_target_version": 90402,
                "drm_render_minor": self._minor_of(self._nodes),
                "location_id": self._cards << 8 | partition,
                "domain": 0,
                "unique_id": self._nodes << 48,
            }
            text = "\n".join(f"{name} {value}" for name, value in properties.items())
            self.write({"properties": text, "gpu_id": 1000 + self._nodes}, f"{NODES}/{self._nodes}")
            self._nodes += 1
        device = f"sys/class/drm/renderD{first_minor}/device"
        self.write(files, device)
        return self.root / device

    def _minor_of(self, node):
        # Render nodes need not be in the order of the topology.
        return 200 - node

    def add_process(self, pid, name, gib_by_gpu):
        memory = {f"vram_{1001 + gpu}": gib * GIB for gpu, gib in gib_by_gpu.items()}
        self.write(memory, f"sys/class/kfd/kfd/proc/{pid}")
        self.write({"comm": name}, f"proc/{pid}")


def mi300x(busy=0, gib=0, watts=140, celsius=40):
    """Return its files. It has no power1_average and no temp1."""
    return {
        "power/runtime_status": "active",
        "gpu_busy_percent": busy,
        "mem_busy_percent": 0,
        "mem_info_vram_used": gib * GIB,
        "mem_info_vram_total": 192 * GIB,
        "mem_info_gtt_used": GIB,
        "mem_info_gtt_total": 1024 * GIB,
        "hwmon/hwmon4/power1_input": watts * 1_000_000,
        "hwmon/hwmon4/power1_cap": 750_000_000,
        "hwmon/hwmon4/temp2_input": celsius * 1000,
    }


def eight_gpus(root):
    """Four are at work, one is nearly full, two are idle and one sleeps."""
    sysfs = Sysfs(root)
    for busy, gib, watts, celsius in ((98, 144, 702, 78), (91, 144, 688, 75), (64, 144, 515, 69), (87, 144, 660, 74)):
        sysfs.add_card(mi300x(busy, gib, watts, celsius))
    sysfs.add_card(mi300x(35, 185, 330, 58))
    sysfs.add_card(mi300x())
    sysfs.add_card(mi300x())
    sysfs.add_card(mi300x() | {"power/runtime_status": "suspended"})
    sysfs.add_process(4711, "pytest", dict.fromkeys(range(4), 144) | {4: 0})
    sysfs.add_process(5120, "python3", {4: 185})
    return sysfs
