import json
import re
import shutil
from types import SimpleNamespace

import numpy as np
import pytest

from enoughdata import AutoCrop
from enoughdata._errors import InputError
from enoughdata.networks import _pretrained
from enoughdata.networks._encoders import ImageEncoder

torch, transformers = pytest.importorskip("torch"), pytest.importorskip("transformers")
REMEDY = "Or use pixels."
SMALL = {"hidden_size": 16, "num_hidden_layers": 1, "num_attention_heads": 2, "intermediate_size": 16}


def saved(folder, kind, config, seed=0):
    with torch.random.fork_rng():
        torch.manual_seed(seed)
        network = kind(config).eval()
    network.save_pretrained(folder)
    return network


def vit(folder, seed=0):
    """A classifier, whose checkpoint lacks the pooler that the bare model has."""
    config = transformers.ViTConfig(image_size=32, patch_size=8, **SMALL)
    return saved(folder, transformers.ViTForImageClassification, config, seed).vit


def test_a_transformer_gives_its_class_token_and_patches_under_its_own_normalisation(tmp_path, capfd):
    network = vit(tmp_path)
    (tmp_path / "preprocessor_config.json").write_text(
        json.dumps({"image_mean": [0.5] * 3, "image_std": [0.25] * 3})
    )
    images = np.random.default_rng(0).integers(0, 256, (3, 48, 48, 3), np.uint8)
    capfd.readouterr()
    pooled, patches = ImageEncoder(str(tmp_path), 48, "cpu").encode(images)
    assert capfd.readouterr() == ("", "")
    pixels = (torch.tensor(images).permute(0, 3, 1, 2) / 255 - 0.5) / 0.25
    tokens = network(pixels, interpolate_pos_encoding=True).last_hidden_state.detach().numpy()
    assert np.allclose(pooled, tokens[:, 0], atol=1e-4)
    assert np.allclose(patches, tokens[:, 1:].reshape(3, 6, 6, 16), atol=5e-3)


def test_a_convolutional_network_takes_mixed_sizes_and_modes(tmp_path):
    saved(
        tmp_path,
        transformers.ResNetModel,
        transformers.ResNetConfig(embedding_size=8, hidden_sizes=[12], depths=[1]),
    )
    images = [np.full((20, 30), 51, np.uint8), np.full((64, 9, 3), 0.2), np.ones((5, 5, 3))]
    pooled, patches = ImageEncoder(str(tmp_path), 16, "cpu").encode(images)
    assert patches.shape == (3, 4, 4, 12)
    assert np.allclose(pooled, patches.mean(axis=(1, 2)), atol=1e-2)
    assert np.allclose(pooled[0], pooled[1], atol=1e-5)
    assert not np.allclose(pooled[0], pooled[2], atol=1e-2)


def test_the_key_follows_the_weights_and_not_the_folder(tmp_path):
    vit(tmp_path / "a")
    shutil.copytree(tmp_path / "a", tmp_path / "b")
    a, b = (ImageEncoder(str(tmp_path / name), 32, "cpu") for name in "ab")
    assert a.key == b.key
    before = b.encode(np.ones((1, 8, 8))).pooled
    vit(tmp_path / "b", seed=1)
    assert a.key != b.key
    assert not np.allclose(before, b.encode(np.ones((1, 8, 8))).pooled)


@pytest.mark.parametrize(
    ("spoil", "message"),
    [
        (lambda f: shutil.rmtree(f), "no such folder"),
        (lambda f: (f / "model.safetensors").rename(f / "pytorch_model.bin"), "weights in .safetensors"),
        (lambda f: (f / "model.safetensors").write_bytes(b"short"), "could not be loaded"),
        (lambda f: (f / "config.json").write_text("{"), "could not be loaded"),
        (
            lambda f: (f / "config.json").write_text(
                '{"model_type": "own", "auto_map": {"AutoConfig": "a.B"}}'
            ),
            "code",
        ),
        (
            lambda f: transformers.ViTConfig(
                image_size=32, patch_size=8, **SMALL | {"num_hidden_layers": 2}
            ).save_pretrained(f),
            "lack the weights",
        ),
        (
            lambda f: saved(f, transformers.BertModel, transformers.BertConfig(vocab_size=9, **SMALL)),
            "not take images",
        ),
    ],
    ids=["absent", "pickle", "cut short", "bad settings", "own code", "half there", "text"],
)
def test_an_unusable_folder_is_refused_with_the_callers_remedy(tmp_path, spoil, message):
    vit(tmp_path / "model")
    spoil(tmp_path / "model")
    with pytest.raises(InputError, match=f"{message}.*{REMEDY}$"):
        ImageEncoder(str(tmp_path / "model"), 32, "cpu", REMEDY).load()


def test_without_a_connection_the_cache_serves_or_the_offline_choice_is_named(tmp_path, monkeypatch):
    import huggingface_hub

    def unreachable(*_, **__):
        raise ConnectionError

    monkeypatch.setattr(huggingface_hub, "get_hf_file_metadata", unreachable)
    monkeypatch.setattr(huggingface_hub.constants, "HF_HUB_CACHE", str(tmp_path))
    with pytest.raises(InputError, match=r"could not be downloaded.*leave encoder out"):
        AutoCrop(encoder="maker/tiny").fit(np.zeros((4, 9, 9)), [0, 0, 1, 1])
    cached = tmp_path / "models--maker--tiny"
    vit(cached / "snapshots" / ("a" * 40))
    (cached / "refs").mkdir()
    (cached / "refs" / "main").write_text("a" * 40)
    assert ImageEncoder("maker/tiny", 32, "cpu").encode(np.ones((1, 8, 8))).pooled.shape == (1, 16)


def test_a_missing_library_names_the_extra(monkeypatch):
    monkeypatch.setattr(_pretrained, "find_spec", lambda name: name != "transformers")
    with pytest.raises(InputError, match=rf"enoughdata\[pretrained\].*{REMEDY}"):
        ImageEncoder("maker/model", remedy=REMEDY).load()


def test_autocrop_follows_an_object_by_its_patches_and_encodes_each_image_once(tmp_path, monkeypatch):
    vit(tmp_path)
    rng = np.random.default_rng(0)
    images, y = rng.integers(100, 130, (60, 64, 64, 3), np.uint8), np.arange(60) % 2
    corners = 8 * rng.integers(0, 6, (60, 2))
    for image, (left, top), label in zip(images, corners, y, strict=True):
        image[top : top + 24, left : left + 24] = (255, 255 * label, 0)
    encoded, encode = [], ImageEncoder.encode
    monkeypatch.setattr(
        ImageEncoder, "encode", lambda self, some: encoded.append(len(some)) or encode(self, some)
    )
    crop = AutoCrop(encoder=tmp_path, size=10, device="cpu").fit(images[:40], y[:40])
    assert np.abs(crop.windows(images[40:]) - np.hstack([corners, corners + 24])[40:]).mean() < 3
    assert crop.transform(images).shape == (60, 10, 10, 3)
    assert sum(encoded) == 60


def test_a_masked_autoencoder_gives_every_patch_in_order(tmp_path):
    config = transformers.ViTMAEConfig(image_size=32, patch_size=8, **SMALL)
    saved(tmp_path, transformers.ViTMAEModel, config)
    images = np.zeros((2, 32, 32, 3))
    images[1, 8:16, 24:] = 1
    encoder = ImageEncoder(str(tmp_path), 32, "cpu")

    patches = encoder.encode(images).patches

    np.testing.assert_array_equal(encoder.encode(images).patches, patches)
    change = abs(patches[1] - patches[0]).sum(axis=2)
    assert (change.shape, change.argmax()) == ((4, 4), 7)


def test_the_models_own_processor_decides_the_channels_and_their_scale(tmp_path):
    config = transformers.MobileViTConfig(
        hidden_sizes=[8, 8, 8], neck_hidden_sizes=[8] * 7, num_attention_heads=2
    )
    saved(tmp_path, transformers.MobileViTModel, config)
    seen = []
    (tmp_path / "preprocessor_config.json").write_text(
        json.dumps({"do_flip_channel_order": True, "size": 32})
    )
    encoder = ImageEncoder(str(tmp_path), 32, "cpu")
    network = encoder.load().network
    network.register_forward_pre_hook(
        lambda _, __, given: seen.append(given["pixel_values"]), with_kwargs=True
    )

    encoder.encode(np.broadcast_to([1.0, 0.5, 0.0], (1, 32, 32, 3)))

    np.testing.assert_allclose(seen[0][0, :, 0, 0], [0, 0.5, 1], atol=1e-6)


@pytest.mark.parametrize(
    ("statuses", "gated", "said", "waits"),
    [
        ([429, 503, 404], False, "Check the name", 2),
        ([503] * 4, False, "is busy", 3),
        ([403], True, "it is gated", 0),
    ],
)
def test_a_busy_hub_is_asked_again_and_a_refusal_names_its_cause(
    tmp_path, monkeypatch, statuses, gated, said, waits
):
    import huggingface_hub
    from huggingface_hub.errors import GatedRepoError

    asked, slept = [], []

    def refuse(address, **_):
        asked.append(address)
        error = GatedRepoError.__new__(GatedRepoError) if gated else OSError()
        error.response = SimpleNamespace(status_code=statuses[len(asked) - 1])
        raise error

    monkeypatch.setattr(huggingface_hub, "get_hf_file_metadata", refuse)
    monkeypatch.setattr(huggingface_hub.constants, "HF_HUB_CACHE", str(tmp_path))
    monkeypatch.setattr(_pretrained, "sleep", slept.append)
    with pytest.raises(InputError, match=said):
        ImageEncoder("facebook/dinov2-small").load()
    assert len(slept) == waits
    assert re.search("/[0-9a-f]{40}/config.json", asked[0])
