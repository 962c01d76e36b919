"""What a trial asks of a cluster. It runs on one node, and Ray waits for ever if no node is that large."""

from collections.abc import Mapping, Sequence


def placement(nodes: Sequence[Mapping[str, float]], most_cpus: int) -> tuple[dict[str, int], int]:
    """From each node's resources: those of a trial, and how many trials fit at once."""
    usable = [node for node in nodes if node.get("CPU", 0) >= 1]
    with_gpus = [node for node in usable if node.get("GPU", 0) >= 1]
    hosts = with_gpus or usable or [{"CPU": 1}]  # a cluster that scales from nothing adds a node when asked
    needs = {"CPU": min(most_cpus, max(int(node["CPU"]) for node in hosts))} | ({"GPU": 1} if with_gpus else {})
    return needs, sum(min(int(node[kind] // amount) for kind, amount in needs.items()) for node in hosts)
