"""Shows the fault: python reproduce.py

It needs only the wheels of requirements.txt. case.json has XLA's flags and says where the module runs.
"""

from __future__ import annotations

import faulthandler
import json
import os
import subprocess
import sys
import tempfile
from pathlib import Path
from typing import Any

HERE = Path(__file__).resolve().parent
HIP_ERROR_NO_DEVICE = 100


def restart_with_empty_libraries(libraries: dict[str, dict[str, str]]) -> None:
    """Let the ROCm plugin load where there is no ROCm. Compiling calls none of these functions. It needs cc."""
    folder = Path(tempfile.mkdtemp(prefix="empty-rocm-"))
    for library, versions in libraries.items():
        command = ["cc", "-shared", "-fPIC", "-nostdlib", "-xc", "-", f"-Wl,-soname,{library}", "-o", library]
        script = ""
        for version in set(versions.values()) - {""}:
            names = [name for name in versions if versions[name] == version]
            script += f"{version} {{ global: {'; '.join(names)}; }};\n"
        if script:
            (folder / "versions").write_text(script)
            command.append("-Wl,--version-script=versions")
        source = "".join(f"int {name}(void) {{ return {HIP_ERROR_NO_DEVICE}; }}\n" for name in versions)
        subprocess.run(command, input=source, text=True, cwd=folder, check=True)
    variables = os.environ | {"LD_LIBRARY_PATH": str(folder), "HAS_EMPTY_ROCM": "1"}
    os.execve(sys.executable, [sys.executable, *sys.argv], variables)


def announce(phase: str) -> None:
    print(f"{phase}...", flush=True)


def compile_only(case: dict[str, Any]) -> int:
    os.environ.update(JAX_PLATFORMS="cpu", TPU_SKIP_MDS_QUERY="1")
    from replay_offline import compile_offline

    compile_offline(case | {"gpu": HERE / case["gpu"]}, announce)
    print(f"It compiled for {case['target']}. Nothing ran on a GPU.")
    return 0


def execute(case: dict[str, Any]) -> int:
    import replay
    import replay_values as values

    program = replay.Compiled(case, announce)
    announce("run")
    inputs = values.make_inputs(program.inputs, case)
    outputs = program.run(inputs)
    if folder := os.environ.get("WORKBENCH_TRACE_DIR"):
        program.profile(inputs, folder)
    if case.get("expected"):
        expected = values.load_outputs(str(HERE / case["expected"]))
        if difference := values.first_difference(outputs, expected, case["tolerance"]):
            print("WRONG: output {output} at {index} is {got}, and should be {expected}.".format(**difference))
            return 1
    elif values.holds_nan(outputs):
        print("WRONG: the result holds a NaN.")
        return 1
    print("It ran, and showed no fault.")
    return 0


def main() -> int:
    faulthandler.enable()
    case = json.loads(Path(sys.argv[1] if sys.argv[1:] else HERE / "case.json").read_text())
    case["module"] = HERE / case["module"]
    if case.get("empty_libraries") and not os.environ.get("HAS_EMPTY_ROCM"):
        restart_with_empty_libraries(json.loads((HERE / case["empty_libraries"]).read_text()))
    # Of two flags with one name the later counts, so those of the caller can switch the fault off.
    os.environ["XLA_FLAGS"] = f"{case['variables']['XLA_FLAGS']} {os.environ.get('XLA_FLAGS', '')}".strip()
    return compile_only(case) if case["platform"] == "offline" else execute(case)


if __name__ == "__main__":
    sys.exit(main())
