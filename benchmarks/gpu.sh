#!/usr/bin/env bash
# Everything that needs a GPU: agreement with the CPU, `extract` against the recipe, and training.
#
#   benchmarks/gpu.sh [--seeded]
set -euo pipefail
cd "$(dirname "$0")/.."
python -c 'import sys, torch; sys.exit(0 if torch.cuda.is_available() else "There is no CUDA device.")'
pytest tests/test_cuda.py
python benchmarks/speed.py "$@"
python benchmarks/training.py
