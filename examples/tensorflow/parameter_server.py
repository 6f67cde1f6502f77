"""Asynchronous training with ParameterServerStrategy: one program for every role."""

import json
import os

import tensorflow as tf

import regression

ROUNDS = 5
STEPS_PER_ROUND = 60


def serve(cluster: dict[str, list[str]], role: str, index: int) -> None:
    """Do what the chief asks, until the job stops this replica."""
    print(f"serving as {role} {index}")
    tf.distribute.Server(cluster, job_name=role, task_index=index, protocol="grpc").join()


def coordinate(cluster: dict[str, list[str]]) -> None:
    # A v1alpha1 job calls its chief "master", a name that the strategy does not know.
    peers = tf.train.ClusterSpec({role: cluster[role] for role in ("ps", "worker")})
    resolver = tf.distribute.cluster_resolver.SimpleClusterResolver(peers, rpc_layer="grpc")
    strategy = tf.distribute.ParameterServerStrategy(resolver)
    coordinator = tf.distribute.coordinator.ClusterCoordinator(strategy)

    for role in peers.jobs:
        for index in range(peers.num_tasks(role)):
            with tf.device(f"/job:{role}/task:{index}"):
                answer = tf.add(1, 1)
            if answer.numpy() != 2 or f"/job:{role}/" not in answer.device:
                raise SystemExit(f"{role} {index} did not answer")
    print(f"saw {peers.num_tasks('ps')} ps and {peers.num_tasks('worker')} workers")

    with strategy.scope():
        model = regression.make_model()
        optimizer = regression.make_optimizer(model)

    @tf.function
    def step() -> tf.Tensor:
        return strategy.run(regression.train_step, args=(model, optimizer))

    first = float(regression.batch_loss(model, 1024))
    for number in range(1, ROUNDS + 1):
        losses = [coordinator.schedule(step) for _ in range(STEPS_PER_ROUND)]
        coordinator.join()
        print(f"step {number * STEPS_PER_ROUND} loss {losses[-1].fetch():.4f}")
    regression.check_learned(first, float(regression.batch_loss(model, 1024)))


def main() -> None:
    config = json.loads(os.environ["TF_CONFIG"])
    role, index = config["task"]["type"], config["task"]["index"]
    if role in ("ps", "worker"):
        serve(config["cluster"], role, index)
    else:
        coordinate(config["cluster"])


if __name__ == "__main__":
    main()
