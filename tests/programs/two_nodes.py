"""Map on a two-node Ray cluster, and kill one node part of the way through."""

import os
import sys
import threading
import time
from pathlib import Path

os.environ.update(RAY_ENABLE_WINDOWS_OR_OSX_CLUSTER="0", RAY_USAGE_STATS_ENABLED="0", RAY_health_check_period_ms="1000")

from ray.cluster_utils import Cluster

import pv_tf

sheets, output, model = sys.argv[1:]
small = {"num_cpus": 1, "object_store_memory": 100 << 20}
cluster = Cluster(initialize_head=True, head_node_args=small | {"include_dashboard": False})
second = cluster.add_node(**small)


def lose_a_node():
    while len(done := list(Path(output).glob("blocks/*/[0-9]*.tif"))) < 8:
        time.sleep(0.005)
    cluster.remove_node(second, allow_graceful=False)
    Path(output).with_name("blocks_at_loss").write_text(str(len(done)))


saboteur = threading.Thread(target=lose_a_node, daemon=True)
saboteur.start()
try:
    pv_tf.map_imagery(sheets, output, model=model, cluster=cluster.address)
    saboteur.join(60)
finally:
    cluster.shutdown()
