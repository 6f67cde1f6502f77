"""Synchronous training with MultiWorkerMirroredStrategy, which resumes after a restart."""

import argparse
from pathlib import Path

import tensorflow as tf

import regression


@tf.function
def sum_over_replicas(strategy: tf.distribute.Strategy, values: list[tf.Tensor]) -> list[tf.Tensor]:
    return [strategy.reduce("SUM", strategy.run(tf.identity, (v,)), axis=None) for v in values]


def copy_from_first_worker(strategy: tf.distribute.Strategy, variables: list[tf.Variable]) -> None:
    """Give every worker the first one's values, so that no shared disk is needed."""
    first = strategy.cluster_resolver.task_id == 0
    mine = [v.read_value() if first else tf.zeros_like(v) for v in variables]
    for variable, value in zip(variables, sum_over_replicas(strategy, mine), strict=True):
        variable.assign(value)


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--run-dir", type=Path, required=True, help="for checkpoints and curves")
    parser.add_argument("--steps", type=int, default=600)
    args = parser.parse_args()

    strategy = tf.distribute.MultiWorkerMirroredStrategy()
    resolver = strategy.cluster_resolver
    replicas = int(sum_over_replicas(strategy, [tf.constant(1)])[0])
    if replicas < max(2, resolver.cluster_spec().num_tasks("worker")):
        raise SystemExit(f"only {replicas} replica(s) answered: check TF_CONFIG")
    print(f"saw {replicas} replicas")

    with strategy.scope():
        model = regression.make_model()
        optimizer = regression.make_optimizer(model)
        done = tf.Variable(0)
        first_loss = tf.Variable(0.0)
    state = [done, first_loss, *(weight.value for weight in model.weights)]

    @tf.function
    def step() -> tf.Tensor:
        shares = strategy.run(regression.train_step, args=(model, optimizer))
        return strategy.reduce("SUM", shares, axis=None)

    checkpoints = None
    curve = tf.summary.create_noop_writer()
    if resolver.task_id == 0:
        checkpoint = tf.train.Checkpoint(state=state)
        checkpoints = tf.train.CheckpointManager(checkpoint, args.run_dir / "checkpoints", 2)
        checkpoints.restore_or_initialize()
        curve = tf.summary.create_file_writer(str(args.run_dir))
    copy_from_first_worker(strategy, state)

    start = int(done.numpy())
    print(f"resuming from step {start}" if start else "starting from step 0")
    for number in range(start + 1, args.steps + 1):
        loss = float(step())
        if number == 1:
            first_loss.assign(loss)
        with curve.as_default():
            tf.summary.scalar("loss", loss, step=number)
        if number % 100 == 0:
            done.assign(number)
            if checkpoints:
                checkpoints.save(number)
            curve.flush()
            print(f"step {number} loss {loss:.4f}")
    curve.close()
    regression.check_learned(float(first_loss.numpy()), float(regression.batch_loss(model, 1024)))


if __name__ == "__main__":
    main()
