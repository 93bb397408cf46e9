"""A warm two-node no-op on the practice clusters against one launched by hand, and plan() for a very large job."""

from __future__ import annotations

import shlex
import statistics
from collections.abc import Callable, Iterator
from pathlib import Path

from benchmarks.measure import Row, alternate, ratio_row, spread, timed
from estimators import Chainer, Mpi, Workspace
from estimators.config.targets import KubernetesCompute, SlurmCompute, SshCompute
from tools.clusters.cluster import run
from tools.clusters.containers import ContainerCluster
from tools.clusters.logins import ssh_command
from tools.clusters.slurm import SlurmCluster
from tools.clusters.ssh import SshCluster

NO_OP = "from mpi4py import MPI\nassert MPI.COMM_WORLD.size == 2\n"
MPIRUN = "{prefix}/bin/mpirun --prefix {prefix} --mca btl self,tcp --bind-to none {hosts} {prefix}/bin/python no_op.py"
AT_MOST_SECONDS = 2
ROUNDS = 9


def job(source: Path, target: str, nodes: int = 2, ranks_per_node: int = 1) -> Chainer:
    options = {"compute_target": target, "node_count": nodes, "distributed_training": Mpi(ranks_per_node)}
    return Chainer(source, entry_script="train.py", framework_version="7.0.0", **options)


def mpirun_by_hand(cluster: ContainerCluster, prefix: str) -> str:
    """This mpirun reaches the second host by ssh, so the first needs a key."""
    files = {"id_ed25519": (cluster.folder / "key").read_text()}
    files["known_hosts"] = "node2 " + (cluster.folder / "etc/host_key.pub").read_text()
    for name, text in files.items():
        run(*cluster.command_on("node1", ["sh", "-c", f"umask 77; mkdir -p .ssh; cat > .ssh/{name}"]), text=text)
    return MPIRUN.format(prefix=prefix, hosts="--host node1,node2")


def sbatch_by_hand(cluster: ContainerCluster, prefix: str) -> str:
    """It polls, since `sbatch --wait` notices the end seconds late."""
    script = shlex.quote(MPIRUN.format(prefix=prefix, hosts="") + " && touch done")
    wait = 'while [ "$(squeue -h -t pending,running -j $job)" ]; do sleep 0.05; done'
    return f"job=$(sbatch --parsable --nodes=2 --ntasks-per-node=1 --wrap {script}); {wait}; rm done"


def no_op(source: Path, kind: type[ContainerCluster], by_hand: Callable[[ContainerCluster, str], str]) -> Row:
    """Both sides use the same environment, already on the nodes, and a connection that is already open."""
    cluster = kind.up(Workspace())
    ssh = ssh_command(cluster, next(iter(cluster.LOGINS)))
    ssh[1:1] = [f"-oControlPath={cluster.folder}/by-hand", "-oControlMaster=auto", "-oControlPersist=60"]
    try:
        target = cluster.target().name
        prefix = job(source, target).submit().wait_for_completion()["ranIn"]["prefix"]
        for node in cluster.NODES:
            run(*cluster.command_on(node, ["sh", "-c", "cat > no_op.py"]), text=NO_OP)
        line = by_hand(cluster, prefix)
        ours, theirs = alternate(
            lambda: timed(lambda: job(source, target).submit().wait_for_completion()),
            lambda: timed(lambda: run(*ssh, line)),
            ROUNDS,
        )
    finally:
        kind.down(Workspace())
    behind = statistics.median(ours) - statistics.median(theirs)
    peer = f"{by_hand.__name__.replace('_', ' ')}: {spread(theirs)}"
    work = f"A warm two-node no-op on {kind.KIND}, from submit to Completed"
    return Row(work, spread(ours), peer, f"{behind:+.1f} s", f"+{AT_MOST_SECONDS} s", behind <= AT_MOST_SECONDS)


def plans(source: Path) -> Iterator[Row]:
    """Eight times the nodes may take eight times as long. None of these targets exists, and plan() reaches none."""
    for target in (
        SshCompute("ssh", hosts=[f"host{number}.invalid" for number in range(1024)]),
        SlurmCompute("slurm", login="login.invalid"),
        KubernetesCompute("kubernetes", image_repository="registry.invalid/jobs", volume_claim="runs"),
    ):
        name = target.register(Workspace()).name

        def plan(nodes: int, name: str = name) -> float:
            return timed(lambda: str(job(source, name, nodes, 8).plan()))

        times = alternate(lambda: plan(1024), lambda: plan(128), rounds=9)
        yield ratio_row(f"`plan()` for 1,024 nodes x 8 ranks on {name}", "128 nodes", times, 8)


def rows(scratch: Path) -> Iterator[Row]:
    source = scratch / "src"
    source.mkdir()
    (source / "train.py").write_text(NO_OP)
    yield no_op(source, SshCluster, mpirun_by_hand)
    yield no_op(source, SlurmCluster, sbatch_by_hand)
    yield from plans(source)
