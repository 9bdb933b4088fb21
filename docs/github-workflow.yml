# An example for .github/workflows/. The runner has an AMD GPU and the workbench, and keeps its home between jobs.
name: JAX on ROCm
on:
  workflow_dispatch:
    inputs:
      jax:
        description: The JAX to build, as REPO@REF
        default: ROCm/jax@rocm-jaxlib-v0.10.2
permissions:
  contents: read
jobs:
  wheels:
    runs-on: [self-hosted, linux]
    env:
      JAX_SOURCE: ${{ inputs.jax }}
    steps:
      - name: Build and test for each Python
        id: cells
        run: workbench matrix --github --jax "$JAX_SOURCE" --python 3.12,3.13 --suite quick
      - name: Collect the results
        if: always() && steps.cells.outputs.matrix
        env:
          MATRIX: ${{ steps.cells.outputs.matrix }}
        run: mkdir -p "$RUNNER_TEMP/out" && workbench grid "$MATRIX" --junit > "$RUNNER_TEMP/out/junit.xml"
      - name: Export the wheels
        env:
          RUNS: ${{ steps.cells.outputs.runs }}
        run: for run in $RUNS; do workbench export "$run" "$RUNNER_TEMP/out/$run"; done
      - uses: actions/upload-artifact@v4
        if: always()
        with:
          name: wheels
          path: ${{ runner.temp }}/out
