"""Devices, pretrained weights, errors, messages and safe writing."""

import os

# The hub's client reads this when it is imported. Nothing about a run may leave the machine.
os.environ["HF_HUB_DISABLE_TELEMETRY"] = "1"
