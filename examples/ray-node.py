#!/usr/bin/env python3
"""`ray start`, without a dashboard, usage reports or calls to cloud metadata services.

ray-node.py --head --node-ip-address 10.0.0.1 --port 6379
ray-node.py --address 10.0.0.1:6379 --node-ip-address 10.0.0.2

Without --node-ip-address the node listens on loopback only.
"""

import sys

from ray.scripts.scripts import start

from engage_cli.runtime.cluster import private_ray

with private_ray():
    start(
        [
            "--disable-usage-stats",
            *["--include-dashboard=false"] * ("--head" in sys.argv),
            *sys.argv[1:],
        ]
    )
