"""KAI on a real control plane.

With SHAKEDOWN_TEST_KAI_BIN, a directory with KAI's scheduler, binder and podgrouper and perhaps its crds/, the real
programs schedule. Its operator cannot work without kubelets, so a stand-in starts a scheduler for each SchedulingShard.
"""

import os
import subprocess
import threading
from contextlib import ExitStack, contextmanager, suppress
from pathlib import Path

import pytest

from ansible_collections.shakedown.cluster.plugins.module_utils._schedulers.kubernetes.api import ApiError
from tests.support.kubernetes import kubernetes_programs
from tests.support.waiting import wait_for

POOL = "kai.scheduler/node-pool"
QUEUES = "/apis/scheduling.run.ai/v2/queues"
SHARDS = "/apis/kai.scheduler/v1/schedulingshards"
_KINDS = {
    "kai.scheduler/v1/configs": ("Config", "Cluster"),
    "kai.scheduler/v1/schedulingshards": ("SchedulingShard", "Cluster"),
    "kai.scheduler/v1alpha1/topologies": ("Topology", "Cluster"),
    "scheduling.run.ai/v2/queues": ("Queue", "Cluster"),
    "scheduling.run.ai/v2alpha2/podgroups": ("PodGroup", "Namespaced"),
    "scheduling.run.ai/v1alpha2/bindrequests": ("BindRequest", "Namespaced"),
}


def kai_programs():
    if not os.environ.get("SHAKEDOWN_TEST_KAI_BIN"):
        pytest.skip("set SHAKEDOWN_TEST_KAI_BIN to a directory with KAI's scheduler, binder and podgrouper")
    return Path(os.environ["SHAKEDOWN_TEST_KAI_BIN"]).absolute()


def install_kinds(cluster, crds=None):
    """KAI's own definitions if there are any, and else ones that take any field. Then its default shard."""
    if crds and crds.is_dir():
        argv = [kubernetes_programs()["kubectl"], "apply", "--server-side", f"--filename={crds.resolve()}"]
        subprocess.run(argv, env={**cluster.scheduler_env, "HOME": str(cluster.directory)}, check=True, timeout=180)
    else:
        for path, (kind, scope) in _KINDS.items():
            group, version, plural = path.split("/")
            schema = {"openAPIV3Schema": {"type": "object", "x-kubernetes-preserve-unknown-fields": True}}
            served = {
                "name": version,
                "served": True,
                "storage": True,
                "schema": schema,
                "subresources": {"status": {}},
            }
            spec = {"group": group, "scope": scope, "names": {"kind": kind, "plural": plural}, "versions": [served]}
            definition = {"metadata": {"name": f"{plural}.{group}"}, "spec": spec}
            cluster.api.create("/apis/apiextensions.k8s.io/v1/customresourcedefinitions", definition)
    paths = [f"/apis/{each}" for path in _KINDS for each in (path, path.rpartition("/")[0])]
    wait_for(lambda: all(cluster.api.find(path, absent=(404, 503)) for path in paths), "KAI's kinds to be served")
    spec = {"partitionLabelValue": "", "placementStrategy": {"cpu": "spread", "gpu": "spread"}}
    shard = {"apiVersion": "kai.scheduler/v1", "kind": "SchedulingShard", "metadata": {"name": "default"}, "spec": spec}
    cluster.api.create(SHARDS, shard)


@contextmanager
def _repeating(step):
    stop, errors = threading.Event(), []

    def repeat():
        try:
            while not stop.wait(0.1):
                step()
        except Exception as error:
            errors.append(error)

    thread = threading.Thread(target=repeat)
    thread.start()
    try:
        yield
    finally:
        stop.set()
        thread.join()
    assert not errors


def _pools(cluster):
    return {shard["spec"]["partitionLabelValue"] for shard in cluster.api.items(SHARDS)}


@contextmanager
def real_kai(cluster, programs):
    schedulers = {}

    def operate():
        pools = _pools(cluster)
        for pool in pools - schedulers.keys():
            ports = ["--listen-address=127.0.0.1:0", "--plugin-server-port=0"]
            schedulers[pool] = ExitStack()
            schedulers[pool].enter_context(
                cluster.running(programs / "scheduler", f"--partition-label-value={pool}", *ports)
            )
        for pool in schedulers.keys() - pools:
            schedulers.pop(pool).close()

    with ExitStack() as stack:
        for name in ("binder", "podgrouper"):
            stack.enter_context(
                cluster.running(programs / name, "--metrics-bind-address=0", "--health-probe-bind-address=0")
            )
        stack.callback(lambda: [each.close() for each in schedulers.values()])
        stack.enter_context(_repeating(operate))
        yield


@contextmanager
def stand_in_kai(cluster, keeps_to_pools=True):
    """Binds a pod only if the real one would see it: it has a shard, and a queue with a parent, all of its pool."""

    def pool_of(thing):
        return thing["metadata"].get("labels", {}).get(POOL, "")

    def schedule():
        pods = list(cluster.api.items("/api/v1/pods", fieldSelector="spec.schedulerName=kai-scheduler,spec.nodeName="))
        queues = {queue["metadata"]["name"]: queue for queue in cluster.api.items(QUEUES)}
        pools, labels = _pools(cluster), cluster.node_labels()
        for pod in pods:
            metadata, pool = pod["metadata"], pool_of(pod)
            leaf = queues.get(metadata["labels"].get("kai.scheduler/queue"))
            parent = leaf and queues.get(leaf["spec"].get("parentQueue"))
            nodes = [name for name, each in labels.items() if each.get(POOL, "") == pool or not keeps_to_pools]
            if nodes and pool in pools and parent and pool_of(leaf) == pool_of(parent) == pool:
                path = f"/api/v1/namespaces/{metadata['namespace']}/pods/{metadata['name']}/binding"
                with suppress(ApiError):  # it is gated, or has just been deleted
                    cluster.api.create(path, {"metadata": {"name": metadata["name"]}, "target": {"name": nodes[0]}})

    with _repeating(schedule):
        yield
