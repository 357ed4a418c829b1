from functools import partial

import numpy as np
import pytest
from threadpoolctl import threadpool_limits

from enoughdata._errors import InputError

torch = pytest.importorskip("torch")

from torch.nn import functional

from enoughdata import networks
from enoughdata.networks import (
    Protocol,
    TorchLearner,
)
from enoughdata.networks._images import PooledConv

IMAGE_NETWORKS = ["three_conv_cnn", "lenet", "resnet18", "resnet50", "vgg16", "driving_cnn"]


@pytest.fixture(autouse=True)
def one_seeded_thread():
    with threadpool_limits(1), torch.random.fork_rng(devices=[]):
        torch.manual_seed(0)
        yield


def shapes(module, input_shape):
    """What each top-level layer makes of one example."""
    x, found = torch.zeros(2, *input_shape), {}
    for name, layer in module.named_children():
        x = layer(x)
        found[name] = tuple(x.shape[1:])
    return found


@pytest.mark.parametrize(
    ("name", "shape", "outputs", "count"),
    [
        ("lenet", (28, 28), 10, 61_706),
        ("resnet18", (32, 32, 3), 10, 11_173_962),
        ("resnet50", (32, 32, 3), 10, 23_520_842),
        ("resnet18", (224, 224, 3), 1000, 11_689_512),
        ("resnet50", (224, 224, 3), 1000, 25_557_032),
        # The usual counts, less 4,224 biases that batch normalisation would cancel.
        ("vgg16", (32, 32, 3), 10, 14_728_266 - 4_224),
        ("vgg16", (224, 224, 3), 1000, 138_365_992 - 4_224),
    ],
)
def test_standard_networks_have_their_known_sizes(name, shape, outputs, count):
    with torch.device("meta"):
        module = getattr(networks, name)(shape, outputs)
        assert shapes(module, shape)["output"] == (outputs,)
    assert sum(parameter.numel() for parameter in module.parameters()) == count


def test_the_driving_network_has_the_shapes_of_table_7():
    found = shapes(networks.driving_cnn((128, 128, 3), 1), (128, 128, 3))
    assert list(found.values())[1:] == [(32, 64, 64), (64, 32, 32), (128, 16, 16), (128, 8, 8), (1024,), (1,)]


@pytest.mark.parametrize(
    ("edge", "first_filter", "first_pool", "edges"),
    [
        (28, 3, 2, [13, 5, 1]),
        (256, 27, 18, [12, 5, 1]),
        (256, 7, 5, [50, 24, 11]),
        (18, 3, 2, [8, 3, 1]),
        (8, 3, 2, [3, 1, 1]),
    ],
)
def test_the_three_convolutions_skip_what_no_longer_fits(edge, first_filter, first_pool, edges):
    build = partial(
        networks.three_conv_cnn, (edge, edge), 10, first_filter=first_filter, first_pool=first_pool
    )
    found = shapes(build(), (edge, edge))
    assert [found[f"conv{i}"] for i in (1, 2, 3)] == [
        (c, e, e) for c, e in zip((32, 64, 64), edges, strict=True)
    ]
    assert shapes(build(global_pool=True), (edge, edge))["average"] == (64,)


@pytest.mark.parametrize(
    ("shape", "size", "pool"), [((9, 1, 70, 61), 7, 5), ((3, 3, 20, 31), 4, 3), ((2, 1, 190, 180), 3, 2)]
)
def test_the_gradient_through_the_maxima_is_that_of_autograd(shape, size, pool):
    layer, images = PooledConv(shape[1], 32, size, pool).double(), torch.randn(shape).double()
    ours, plain = (
        layer(images),
        functional.max_pool2d(functional.conv2d(images, layer.weight, layer.bias), pool),
    )
    assert "ThroughMaxima" in ours.grad_fn.next_functions[0][0].name()
    torch.testing.assert_close(ours, plain)
    upstream = torch.randn_like(plain)
    torch.testing.assert_close(
        *(torch.autograd.grad(out, [layer.weight, layer.bias], upstream) for out in (ours, plain))
    )


@pytest.mark.parametrize("name", IMAGE_NETWORKS)
def test_every_image_network_trains_narrowed(name):
    y = np.arange(8) % 2
    images = np.random.default_rng(0).integers(0, 50, (8, 32, 32, 3), np.uint8)
    images[y == 1, :16] += 200
    protocol = Protocol(learning_rate=0.003, max_epochs=12, patience=None)
    model = TorchLearner(partial(getattr(networks, name), width=0.125), protocol).fit(images, y)
    assert model.history_.train_loss.iloc[-1] < 0.97 * model.history_.train_loss[0]
    np.testing.assert_array_equal(model.activations(images), model.activations(images, "hidden"))


def test_channels_may_come_first_or_last():
    images = torch.rand(2, 30, 40, 3)
    last, first = networks.lenet((30, 40, 3), 2), networks.lenet((3, 30, 40), 2)
    first.load_state_dict(last.state_dict())
    torch.testing.assert_close(first(images.permute(0, 3, 1, 2)), last(images))


def test_the_text_cnn_is_a_convolution_over_each_sentence_alone():
    module, sentences = networks.text_cnn((9, 6), 2, filters=4), torch.randn(3, 9, 6)
    lengths = [9, 1, 4]
    for sentence, length in zip(sentences, lengths, strict=True):
        sentence[length:] = 0
    for sentence, length, features in zip(sentences, lengths, module.hidden(sentences), strict=True):
        words = functional.pad(sentence.T, (0, 4))
        expected = [conv(words)[:, :length].relu().amax(1) for conv in module.hidden.convs]
        torch.testing.assert_close(features, torch.cat(expected))


@pytest.mark.parametrize("name", ["text_cnn", "mean_embedding_mlp"])
def test_text_networks_learn_a_keyword_and_ignore_padding(name):
    rng = np.random.default_rng(0)
    vectors = np.vstack([np.zeros(16), rng.normal(size=(20, 16))])
    words, y = rng.integers(2, 21, (80, 6)), np.arange(80) % 2
    words[y == 1, rng.integers(0, 6, 40)] = 1
    build = getattr(networks, name)
    model = TorchLearner(partial(build, vectors=vectors), Protocol(learning_rate=0.01, max_epochs=25)).fit(
        words, y
    )
    assert model.score(words, y) > 0.9

    embedded = build((11, 16), 2).eval()
    embedded.load_state_dict(model.module_.state_dict())
    padded = torch.tensor(vectors[np.pad(words, [(0, 0), (0, 5)])]).float()
    torch.testing.assert_close(embedded(padded), model.module_(torch.tensor(words)))


@pytest.mark.parametrize(
    ("name", "shape", "options", "message"),
    [
        ("lenet", (784,), {}, "Reshape X"),
        ("vgg16", (28, 28), {}, "at least 32 × 32"),
        ("three_conv_cnn", (20, 20), {"first_filter": 27}, "at least 27 × 27"),
        ("resnet18", (32, 32), {"form": "cifar10"}, "Did you mean 'cifar'"),
        ("resnet18", (32, 32), {"width": 0}, "width must be"),
        ("text_cnn", (40,), {}, "with vectors of shape"),
    ],
)
def test_bad_settings(name, shape, options, message):
    with pytest.raises(InputError, match=message):
        getattr(networks, name)(shape, 2, **options)


def test_a_very_narrow_resnet_trains():
    """A strided 1 × 1 convolution on so few channels would end the process."""
    module = networks.resnet18((32, 32, 3), 3, form="imagenet", width=1 / 32)
    for _ in range(5):
        module(torch.rand(64, 32, 32, 3)).square().sum().backward()
    assert all(parameter.grad.isfinite().all() for parameter in module.parameters())


def test_augmentation_shifts_and_flips_in_training_alone():
    from enoughdata.networks._images import ShiftAndFlip

    images = torch.zeros(400, 16, 16, 1)
    images[:, 5, 3] = 1
    places = ShiftAndFlip()(images).nonzero()
    assert places[:, 0].tolist() == list(range(400))
    assert set(places[:, 1].tolist()) == {3, 4, 5, 6, 7}
    assert set(places[:, 2].tolist()) == {1, 2, 3, 4, 5, 10, 11, 12, 13, 14}
    assert ShiftAndFlip().eval()(images) is images
