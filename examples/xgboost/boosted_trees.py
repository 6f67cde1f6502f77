"""Gradient-boosted trees on samples spread over the replicas. The master runs the tracker too."""

import json
import os
import socket
import time
from collections.abc import Callable
from typing import TypeVar

import numpy as np
import xgboost
from xgboost import collective
from xgboost.tracker import RabitTracker

T = TypeVar("T")


def patiently(attempt: Callable[[], T]) -> T:
    """Retry until the master has an address and listens on it."""
    deadline = time.monotonic() + 300
    while True:
        try:
            return attempt()
        except OSError:
            if time.monotonic() > deadline:
                raise
            time.sleep(0.2)


def train() -> None:
    rank, size = collective.get_rank(), collective.get_world_size()
    present = int(collective.allreduce(np.ones(1), collective.Op.SUM)[0])
    if size < 2 or present != size:
        raise SystemExit(f"only {present} rank(s) answered")
    print(f"rank {rank} saw {size} ranks")

    x = np.random.default_rng(rank).uniform(-1, 1, size=(2000, 3))
    data = xgboost.DMatrix(x, label=2 * x[:, 0] + np.sin(3 * x[:, 1]))
    history: dict[str, dict[str, list[float]]] = {}
    xgboost.train(
        {"nthread": 1}, data, 30, evals=[(data, "train")], evals_result=history, verbose_eval=False
    )

    losses = history["train"]["rmse"]
    if not losses[-1] < losses[0] / 10:
        raise SystemExit(f"the model did not learn: {losses[0]:.4f} to {losses[-1]:.4f}")
    print(f"learned: loss fell from {losses[0]:.4f} to {losses[-1]:.4f}")


def main() -> None:
    rank, size = int(os.environ["RANK"]), int(os.environ["WORLD_SIZE"])
    host = patiently(lambda: socket.gethostbyname(os.environ["MASTER_ADDR"]))
    master = (host, int(os.environ["MASTER_PORT"]))

    # The tracker of XGBoost 2.1 chooses its own port, so the master tells each worker which.
    if rank == 0:
        tracker = RabitTracker(size, host, sortby="task")
        tracker.start()
        settings = tracker.worker_args()
        with socket.create_server(master) as server:
            for _ in range(size - 1):
                with server.accept()[0] as worker:
                    worker.sendall(json.dumps(settings).encode())
    else:
        with patiently(lambda: socket.create_connection(master)) as connection:
            settings = json.load(connection.makefile())

    with collective.CommunicatorContext(dmlc_task_id=f"{rank:05}", **settings):
        train()
    if rank == 0:
        tracker.wait_for()


if __name__ == "__main__":
    main()
