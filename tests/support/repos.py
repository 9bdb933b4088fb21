"""Small git repositories, some with the marks by which upstream's layouts are known."""

import subprocess
from pathlib import Path

PIN = "a" * 40

# Stands in for a C++ build that can't be done here: it packs empty wheels, and does as `behaviour.py` says.
_BUILD_SCRIPT = """
import os, re, sys, zipfile
line = " ".join(sys.argv)
output = re.search(r"--output_path=(\\S+)", line)[1]
package, version = "{package}", "{version}"
kinds = [kind for kind in ("jaxlib", "plugin", "pjrt") if kind in re.search(r"--wheels=(\\S+)|$", line)[0]]
abi = "cp" + re.search(r"--python_version=(\\S+)", line)[1].replace(".", "")
if os.path.exists("behaviour.py"):
    exec(open("behaviour.py").read())
os.makedirs(output, exist_ok=True)
for kind in kinds:
    name = kind if kind == "jaxlib" else f"{{package}}_{{kind}}"
    tag = "py3-none-any" if kind == "pjrt" else f"{{abi}}-{{abi}}-linux_x86_64"
    with zipfile.ZipFile(f"{{output}}/{{name}}-{{version}}-{{tag}}.whl", "w") as wheel:
        wheel.writestr(f"{{name}}-{{version}}.dist-info/METADATA", f"Name: {{name}}\\nVersion: {{version}}\\n")
"""


def git(path, *arguments):
    return subprocess.run(["git", "-C", path, *arguments], check=True, capture_output=True, text=True).stdout.strip()


class Repo:
    def __init__(self, path, files=None):
        self.path = Path(path)
        if files is not None:
            self.path.mkdir(parents=True)
            git(self.path, "init", "-q", "--template=", "--initial-branch=main")
            self.commit("Start", files)

    def __str__(self):
        return str(self.path)

    def git(self, *arguments):
        return git(self.path, *arguments)

    def write(self, files):
        """Write each text to the file of its name, and remove the files whose text is None."""
        for name, text in files.items():
            file = self.path / name
            if text is None:
                file.unlink()
            else:
                file.parent.mkdir(parents=True, exist_ok=True)
                file.write_text(text)

    def replace(self, name, old, new):
        text = (self.path / name).read_text()
        assert old in text
        self.write({name: text.replace(old, new)})

    def commit(self, subject, files=None):
        self.write(files or {})
        self.git("add", "-A")
        self.git("-c", "maintenance.auto=false", "commit", "-q", "--allow-empty", "-m", subject)
        return self.head

    @property
    def head(self):
        return self.git("rev-parse", "HEAD")

    def fingerprint(self):
        """Return every file, those of .git too, with its size and time."""
        return {
            path: (path.lstat().st_size, path.lstat().st_mtime_ns) for path in self.path.rglob("*") if path.is_file()
        }


def pin_file(repo, commit, patches=()):
    listed = ", ".join(f'"{label}"' for label in patches)
    return f'XLA_COMMIT = "{commit}"\nurls = ["https://github.com/{repo}/archive/x.tar.gz"]\npatch_file = [{listed}]\n'


def jax_files(layout="rocm-rc", version="0.10.2", pin=PIN, *, hermetic=True, refuses=False):
    marks = {"flags": "--bazel_options gpu_plugin_rocm_version", "run": 'add_subparsers "//jaxlib/tools:build_wheel"'}
    mark = marks.get(layout, "add_subparsers clang_local = ")
    if refuses:
        mark += " This repo is not used for building"
    package = "jax_rocm7" if layout == "rocm-rc" else "jax_rocm60"
    files = {
        "build/build.py": f"# {mark}\n" + _BUILD_SCRIPT.format(package=package, version=version),
        ".bazelrc": "build --copt=-Wno-gnu-offsetof-extensions --copt=-Wno-error=c23-extensions\n",
        ".bazelversion": "7.7.0\n",
        ".gitignore": ".bazelrc.user\n/bazel-*\n",
        "WORKSPACE": "".join(f'"3.{minor}": "//build:lock.txt",\n' for minor in range(11, 16)),
        "setup.py": "",
        "jax/version.py": f'_version = "{version}"\n_minimum_jaxlib_version = "{version}"\n',
        "jax/core.py": "",
        "jaxlib/kernels.cc": "",
        "third_party/xla/workspace.bzl": pin_file("openxla/xla", pin),
        **{
            f"tests/{name}_test.py": "def test_one(): pass\n"
            for name in ("multi_device", "core", "util", "scipy_stats")
        },
    }
    if layout == "rule":
        files[".bazelrc"] += "common:rocm --x\n"
    if layout == "rocm-rc":
        files["build/rocm/rocm.bazelrc"] = "rocm_clang_hermetic\n" if hermetic else ""
    return files


def plugin_repo_files(jax_commit, version="0.8.0", xla_pin="b" * 40, jax_patches=()):
    files = {
        "build/build.py": _BUILD_SCRIPT.format(package="jax_rocm7", version=version),
        ".bazelrc": "gnu-offsetof-extensions c23-extensions\n",
        ".bazelversion": "7.4.1\n",
        "pjrt/python/version.py": f'_version = "{version}"\n',
        "third_party/xla/workspace.bzl": pin_file("ROCm/xla", xla_pin),
        "third_party/jax/workspace.bzl": pin_file("jax-ml/jax", jax_commit, jax_patches),
    }
    return {f"jax_rocm_plugin/{name}": text for name, text in files.items()}


def diff(path, old, new):
    return f"--- a/{path}\n+++ b/{path}\n@@ -1 +1 @@\n-{old}\n+{new}\n"


# The real one is 2 GB with its requirements. This one prints its lines, and says what it was given.
_TRAINER = """
import os, sys
settings = dict(word.split("=", 1) for word in sys.argv[2:])
print("given", os.path.exists(sys.argv[1]), settings, os.environ["DECOUPLE_GCLOUD"], os.environ["M_JAX_CACHE_DIR"])
for step in range(int(settings["steps"])):
    seconds = 9 if step == 0 else float(settings.get("pace", 0.1)) + step % 3 / 1000
    loss = "nan" if step >= int(settings.get("nan_from", 99)) else f"{8 - step / 10:.3f}"
    print(f"I0101 metric_logger.py:230] completed step: {step}, seconds: {seconds:.3f}, TFLOP/s/device: 1.500, "
          f"Tokens/s/device: 9.0, total_weights: 256, loss: {loss}, lm_loss: 1.000")
"""


def maxtext_files(jax="0.1", python=">=3.11", requires=()):
    keys = ("steps", "pace", "nan_from", "dataset_type", "monitor_goodput", "base_emb_dim", "model_name", "hardware")
    needs = [f"jax>={jax}", f"jaxlib>={jax}", "libtpu>=0.0.1", "# a comment", *requires]
    return {
        "pyproject.toml": f'[project]\nrequires-python = "{python}"\n',
        "src/maxtext/trainers/pre_train/train.py": _TRAINER,
        "src/maxtext/configs/base.yml": "".join(f"{key}: 1\n" for key in keys),
        "src/dependencies/requirements/generated_requirements/decoupled-requirements.txt": "\n".join(needs),
    }
