"""Small models that between them hold every kind of layer that export takes."""

ACTIVATIONS = (
    "celu elu exponential gelu hard_shrink hard_sigmoid hard_silu hard_tanh leaky_relu log_sigmoid "
    "log_softmax mish relu relu6 selu sigmoid silu soft_shrink softmax softplus softsign sparse_plus "
    "sparse_sigmoid squareplus tanh tanh_shrink"
)


def activations(keras, layers, x):
    x = layers.Dense(6, kernel_initializer=keras.initializers.RandomNormal(stddev=0.5))(x)
    parts = [layers.Activation(name)(x) for name in ACTIVATIONS.split()]
    parts += [keras.activations.threshold(x, 0.1, 0.3), layers.Activation("sparsemax")(x)]
    parts += [layers.PReLU()(x), layers.ReLU(0.8, 0.1, 0.2)(x), layers.ELU(0.5)(x), layers.ReLU(6)(x * 9)]
    return layers.Concatenate()(
        [*parts, keras.activations.glu(x), keras.activations.gelu(x, approximate=True)]
    )


def convolutions(keras, layers, x):
    x = layers.Conv2D(8, 3, 2, "same", activation="relu")(layers.Rescaling(2, -1)(x))
    x = layers.Add()([x, layers.Conv2D(8, (3, 2), padding="same", dilation_rate=2)(x)])
    x = layers.Conv2D(9, 1)(layers.Conv2D(5, (2, 3), (2, 1))(layers.ZeroPadding2D(1)(x)))
    return layers.Flatten()(layers.Conv2D(3, 2, 3)(x))


def windows(keras, layers, x):
    """Windows that overlap, skip pixels and leave some over, on enough channels to be gathered."""
    x, parts = layers.Conv2D(8, 1)(x), []
    for size, stride, padding in (3, 1, "same"), (4, 2, "same"), (2, 3, "valid"), ((1, 3), 2, "valid"):
        parts += [
            layers.Conv2D(8, size, stride, padding)(x),
            layers.DepthwiseConv2D(size, stride, padding)(x),
        ]
        parts.append(layers.AveragePooling2D(size, stride, padding)(x))
    parts += [layers.AveragePooling2D((3, 2))(x), layers.MaxPooling2D((1, 2))(x)]
    return layers.Concatenate()([layers.Flatten()(part) for part in parts])


def classic(keras, layers, x):
    x = layers.MaxPooling2D()(layers.Conv2D(8, 3, activation="relu")(x))
    x = layers.MaxPooling2D()(layers.Conv2D(4, 3, activation="relu")(x))
    return layers.Flatten()(x)


def pooling(keras, layers, x):
    x = layers.Conv2D(3, 2)(x)
    pools = [
        layers.MaxPooling2D(3, 2, "same"),
        layers.MaxPooling2D((2, 3)),
        layers.AveragePooling2D(2),
        layers.AveragePooling2D(3, 2, "same"),
        layers.GlobalMaxPooling2D(),
        layers.GlobalAveragePooling2D(),
    ]
    padded = layers.MaxPooling2D(2, padding="same")(layers.Conv2D(2, 3, 2, "same", activation="relu")(x))
    return layers.Concatenate()([layers.Flatten()(part) for part in [padded, *(pool(x) for pool in pools)]])


def volumes(keras, layers, x):
    x = layers.Dense(2)(x)
    pools = [layers.MaxPooling3D(2), layers.AveragePooling3D(3, 2, "same"), layers.GlobalMaxPooling3D()]
    pools += [
        layers.GlobalAveragePooling3D(),
        layers.AdaptiveAveragePooling3D(2),
        layers.AdaptiveMaxPooling3D(2),
    ]
    return layers.Concatenate()([layers.Flatten()(pool(x)) for pool in pools])


def resampling(keras, layers, x):
    x = layers.UpSampling2D()(layers.Conv2D(4, 2, groups=2)(layers.Conv2DTranspose(4, 3, 2)(x)))
    pools = [layers.AdaptiveAveragePooling2D(3), layers.AdaptiveMaxPooling2D(2)]
    return layers.Concatenate()([layers.Flatten()(pool(x)) for pool in pools])


def separable(keras, layers, x):
    x = layers.DepthwiseConv2D(3, 2, "same", depth_multiplier=2, activation="relu6")(layers.Conv2D(3, 1)(x))
    x = layers.DepthwiseConv2D(2, padding="same", dilation_rate=2)(layers.SeparableConv2D(4, 3)(x))
    return layers.Flatten()(layers.Cropping2D(1)(x))


def sensor(keras, layers, x):
    x = layers.Normalization(mean=[0.1, 0.2, 0.3], variance=[1, 2, 3])(x)
    x = layers.MaxPooling1D()(layers.Conv1D(8, 5, activation="relu")(x))
    x = layers.Conv1D(8, 3, padding="causal", dilation_rate=2)(x)
    pools = [layers.AdaptiveMaxPooling1D(3), layers.AdaptiveAveragePooling1D(3)]
    parts = [layers.Flatten()(pool(x)) for pool in pools]
    x = layers.AveragePooling1D(2)(layers.Conv1D(4, 3, 2, "same")(x))
    x = layers.SeparableConv1D(4, 2)(layers.DepthwiseConv1D(2)(x))
    return layers.Concatenate()([*parts, layers.GlobalMaxPooling1D()(x), layers.GlobalAveragePooling1D()(x)])


def norms(keras, layers, x):
    x = layers.ReLU()(layers.BatchNormalization(momentum=0.5)(layers.Conv2D(4, 3)(x)))
    x = layers.Dense(6)(layers.Flatten()(layers.GroupNormalization(2)(x)))
    return layers.BatchNormalization()(layers.LayerNormalization()(x))


def regularised(keras, layers, x):
    x = layers.Dense(5, kernel_regularizer=keras.regularizers.L1L2(0.02, 0.05), bias_regularizer="l2")(x)
    x = layers.Dense(5, trainable=False, activation="tanh")(layers.Dropout(0.4)(x))
    return layers.Multiply()([x, layers.Dense(5, kernel_regularizer="l1")(x)])


def recurrent(keras, layers, x):
    x = layers.Embedding(20, 4, mask_zero=True)(x)
    x = layers.Bidirectional(layers.LSTM(3, return_sequences=True))(x)
    return layers.Bidirectional(layers.GRU(3))(x)


def plain_recurrent(keras, layers, x):
    x = layers.GRU(3, return_sequences=True, reset_after=False)(layers.LSTM(3, return_sequences=True)(x))
    return layers.SimpleRNN(3)(x)


def attention(keras, layers, x):
    x = layers.Embedding(20, 8, embeddings_initializer="he_normal")(x)
    x = layers.LayerNormalization()(x + layers.MultiHeadAttention(2, 4)(x, x))
    x = layers.MultiHeadAttention(2, 3)(x, x, use_causal_mask=True)
    return layers.Dense(4)(x)[:, -1]


BODIES = {
    activations: (5,),
    convolutions: (11, 12, 2),
    windows: (7, 9, 2),
    classic: (15, 16, 1),
    pooling: (10, 9, 1),
    volumes: (4, 5, 4, 1),
    resampling: (3, 3, 2),
    separable: (10, 10, 2),
    sensor: (36, 3),
    norms: (6, 6, 2),
    regularised: (4,),
    recurrent: (3,),
    plain_recurrent: (3, 2),
    attention: (5,),
}
TAKING_IDS = recurrent, attention


def classifier(keras, body):
    inputs = keras.Input(BODIES[body])
    return keras.Model(inputs, keras.layers.Dense(3)(body(keras, keras.layers, inputs)))
