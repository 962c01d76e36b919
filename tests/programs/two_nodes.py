"""On a Ray cluster of two one-CPU nodes: `tune FLAGS...`, or `map SHEETS OUTPUT MODEL`, which loses a node midway."""

import os
import sys
import threading
import time
from pathlib import Path

os.environ.update(RAY_ENABLE_WINDOWS_OR_OSX_CLUSTER="0", RAY_health_check_period_ms="1000")
# What docs/deployment.md gives to keep a cluster from calling out. The test writes the file that goes with it.
os.environ.update(RAY_USAGE_STATS_ENABLED="0", RAY_USAGE_STATS_REPORT_URL="none")

from ray.cluster_utils import Cluster

import pv_tf
import pv_tf.tune

small = {"num_cpus": 1, "object_store_memory": 100 << 20}
cluster = Cluster(initialize_head=True, head_node_args=small | {"include_dashboard": False})
second = cluster.add_node(**small)


def lose_a_node(output):
    while len(done := list(output.glob("blocks/*/[0-9]*.tif"))) < 8:
        time.sleep(0.005)
    cluster.remove_node(second, allow_graceful=False)
    output.with_name("blocks_at_loss").write_text(str(len(done)))


try:
    if sys.argv[1] == "tune":
        sys.exit(pv_tf.tune.main([*sys.argv[2:], f"--cluster={cluster.address}"]))
    sheets, output, model = sys.argv[2:]
    saboteur = threading.Thread(target=lose_a_node, args=(Path(output),), daemon=True)
    saboteur.start()
    pv_tf.map_imagery(sheets, output, model=model, cluster=cluster.address)
    saboteur.join(60)
finally:
    cluster.shutdown()
