"""Linear regression on one batch that is sharded across every process's devices."""

import os

import jax
import jax.numpy as jnp
import numpy as np
from jax.sharding import Mesh, NamedSharding, PartitionSpec


@jax.jit
def step(weights: jax.Array, x: jax.Array) -> tuple[jax.Array, jax.Array]:
    def mean_squared_error(w: jax.Array) -> jax.Array:
        return jnp.mean((x @ w - x @ jnp.array([2.0, -1.0, 0.5])) ** 2)

    loss, gradient = jax.value_and_grad(mean_squared_error)(weights)
    return weights - 0.05 * gradient, loss


def main() -> None:
    jax.distributed.initialize(
        coordinator_address=f"{os.environ['COORDINATOR_ADDRESS']}:{os.environ['COORDINATOR_PORT']}",
        num_processes=int(os.environ["NUM_PROCESSES"]),
        process_id=int(os.environ["PROCESS_ID"]),
    )
    rows = NamedSharding(Mesh(np.array(jax.devices()), ("batch",)), PartitionSpec("batch"))

    ones = jax.make_array_from_process_local_data(rows, np.ones(jax.local_device_count()))
    devices = int(jax.jit(jnp.sum)(ones))
    if jax.process_count() < 2 or devices != jax.device_count():
        raise SystemExit(f"only {devices} device(s) answered")
    print(f"process {jax.process_index()} saw {jax.process_count()} processes")

    mine = np.random.default_rng(jax.process_index()).normal(size=(256, 3))
    x = jax.make_array_from_process_local_data(rows, mine)
    weights = jnp.zeros(3)
    losses = []
    for _ in range(100):
        weights, loss = step(weights, x)
        losses.append(float(loss))

    if not losses[-1] < losses[0] / 10:
        raise SystemExit(f"the model did not learn: {losses[0]:.4f} to {losses[-1]:.4f}")
    print(f"learned: loss fell from {losses[0]:.4f} to {losses[-1]:.4f}")


if __name__ == "__main__":
    main()
