"""Prints the devices that JAX finds for one rank. It runs in the environment under test, without the workbench.

Its arguments are the folder of workbench_evidence.py, and the backend.
"""

import json
import sys

sys.path.insert(0, sys.argv[1])

import workbench_evidence

workbench_evidence.listen()
print(f"workbench-devices: {json.dumps(workbench_evidence.gather(sys.argv[2]))}")
