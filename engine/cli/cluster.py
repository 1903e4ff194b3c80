"""`tephra cluster`: keep a cluster running on this machine, for any number of clients."""

import click

from engine.errors import ClusterError, SettingError
from engine.exec.cluster import check_size, core_count
from engine.exec.on_ray import standing
from engine.exec.on_ray.link import RAY, STANDING


def start(nodes: int, workers: int | None) -> None:
    if workers == 0:
        raise SettingError("a cluster needs at least one worker")
    check_size(workers, nodes)
    cluster = standing.start(nodes, workers or max(core_count(), nodes))
    click.echo(f"started a cluster at {cluster.address}")
    click.echo(f'use it with --address {STANDING}, or connect(address="{STANDING}")')


def status() -> None:
    cluster = standing.find()
    if cluster is None:
        raise ClusterError("no local cluster is running", hint="tephra cluster start")
    click.echo(f"address: {cluster.address}\nworkers for each client: {cluster.workers}")
    for number, processors in enumerate(RAY.processors_by_node(cluster)):
        click.echo(f"node {number}: {'dead' if processors is None else 'alive'}")


def stop() -> None:
    cluster = standing.stop()
    click.echo(f"stopped the cluster at {cluster.address}" if cluster else "no cluster is running")
