"""Export a one-dimensional convolutional network for windows of 128 readings on three axes."""

from pathlib import Path

import keras

from umbel.edge import export

keras.utils.set_random_seed(0)
model = keras.Sequential(
    [
        keras.Input((128, 3)),
        keras.layers.Conv1D(16, 9, strides=2, activation="relu"),
        keras.layers.Conv1D(16, 5, strides=2, activation="relu"),
        keras.layers.GlobalAveragePooling1D(),
        keras.layers.Dense(4, activation="softmax"),
    ]
)
export(model, Path(__file__).parent / "model.tflite")
