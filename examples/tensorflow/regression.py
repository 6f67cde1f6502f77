"""The task that the TensorFlow examples learn: a curved surface, from samples made on the spot."""

import keras
import tensorflow as tf

FEATURES = 4
BATCH_SIZE = 64


def make_model() -> keras.Model:
    return keras.Sequential(
        [keras.Input((FEATURES,)), keras.layers.Dense(32, activation="tanh"), keras.layers.Dense(1)]
    )


def make_optimizer(model: keras.Model) -> keras.Optimizer:
    optimizer = keras.optimizers.SGD(learning_rate=0.05)
    optimizer.build(model.trainable_variables)
    return optimizer


def batch_loss(model: keras.Model, size: int = BATCH_SIZE) -> tf.Tensor:
    """Return the mean squared error on a fresh batch."""
    x = tf.random.uniform((size, FEATURES), -1.0, 1.0)
    y = 1.0 + 2.0 * x[:, :1] - x[:, 1:2] + tf.sin(2.0 * x[:, 2:3])
    return tf.reduce_mean(tf.square(model(x) - y))


def train_step(model: keras.Model, optimizer: keras.Optimizer) -> tf.Tensor:
    """Take one step, and return this replica's share of the loss."""
    with tf.GradientTape() as tape:
        loss = batch_loss(model) / tf.distribute.get_strategy().num_replicas_in_sync
    gradients = tape.gradient(loss, model.trainable_variables)
    optimizer.apply_gradients(zip(gradients, model.trainable_variables, strict=True))
    return loss


def check_learned(first: float, last: float) -> None:
    if not last < first / 10:
        raise SystemExit(f"the model did not learn: loss went from {first:.4f} to {last:.4f}")
    print(f"learned: loss fell from {first:.4f} to {last:.4f}")
