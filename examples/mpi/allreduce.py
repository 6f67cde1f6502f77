"""Linear regression by all-reduce of gradients, each rank on samples of its own."""

import os

import numpy as np
from mpi4py import MPI


def main() -> None:
    world = MPI.COMM_WORLD
    # A misconfigured mpirun starts every rank on the launcher, and reports success.
    hosts = world.allgather(os.environ.get("HOSTNAME", os.uname().nodename))
    workers = sorted({host for host in hosts if "-worker-" in host})
    if len(workers) < 2:
        raise SystemExit(f"the ranks are not spread over the workers: {hosts}")
    print(f"rank {world.rank} saw {world.size} ranks on {', '.join(workers)}")

    x = np.random.default_rng(world.rank).normal(size=(256, 3))
    y = x @ np.array([2.0, -1.0, 0.5])
    weights = np.zeros(3)
    losses = []
    for _ in range(100):
        error = x @ weights - y
        weights -= 0.1 * world.allreduce(x.T @ error / len(x)) / world.size
        losses.append(world.allreduce(np.mean(error**2)) / world.size)

    if not losses[-1] < losses[0] / 10:
        raise SystemExit(f"the model did not learn: {losses[0]:.4f} to {losses[-1]:.4f}")
    print(f"learned: loss fell from {losses[0]:.4f} to {losses[-1]:.4f}")


if __name__ == "__main__":
    main()
