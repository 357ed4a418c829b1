"""Networks that reach no training error within a minute on one core, as the second paper's law assumes of its own."""

from torch import nn

from enoughdata.networks._images import Shape, _dense, _Image, _network, _normalised, _scaled
from enoughdata.networks._layers import named


def four_conv_cnn(input_shape: Shape, n_outputs: int, *, width: float = 1.0) -> nn.Module:
    """Pooled convolutions of 32, 64, 128 and 128 filters with batch normalisation, and 128 hidden units."""
    image = _Image(input_shape, least=16)
    *filters, units = _scaled(width, 32, 64, 128, 128, 128)
    channels = image.channels
    layers: dict[str, nn.Module] = {}
    for count in filters:
        conv, normalisation = _normalised(channels, count, 3)
        layers[f"conv{len(layers) + 1}"] = nn.Sequential(conv, nn.MaxPool2d(2), normalisation, nn.ReLU())
        channels = count
    hidden = _dense(channels * (image.rows // 16) * (image.columns // 16), units)
    return _network(image=image, **layers, hidden=hidden, output=nn.Linear(units, n_outputs))


def feature_mlp(input_shape: Shape, n_outputs: int, *, width: float = 1.0) -> nn.Module:
    """256 hidden units on a frozen encoder's standardised features."""
    (units,), (features,) = _scaled(width, 256), input_shape
    scaling = nn.BatchNorm1d(features, affine=False)
    return named(scaling=scaling, hidden=_dense(features, units), output=nn.Linear(units, n_outputs))
