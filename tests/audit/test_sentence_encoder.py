import json
import shutil

import numpy as np
import pytest
from reviews import BAD, FILLER, GOOD, reviews

import enoughdata as ed
from enoughdata._texts import kind as _analysis
from enoughdata._texts import models as _embedding
from enoughdata.networks._encoders import SentenceEncoder

pytestmark = pytest.mark.usefixtures("main_stages_only")

torch = pytest.importorskip("torch")
transformers = pytest.importorskip("transformers")

QUICK = {"repeats": 1, "n_jobs": 1, "sizes": [20, 40, 80]}
TEXTS = ["great", "the film was dull and tired", "", "a witty film " * 20, "it was \ud83d"]


@pytest.fixture(scope="module")
def folder(tmp_path_factory):
    """An untrained BERT of one layer, which reads 32 tokens."""
    folder = tmp_path_factory.mktemp("encoder")
    words = ["[PAD]", "[UNK]", "[CLS]", "[SEP]", "[MASK]", *GOOD, *BAD, *FILLER]
    sizes = {"hidden_size": 48, "intermediate_size": 8, "num_hidden_layers": 1, "num_attention_heads": 1}
    torch.manual_seed(0)
    config = transformers.BertConfig(vocab_size=len(words), max_position_embeddings=32, **sizes)
    transformers.BertModel(config).save_pretrained(folder)
    (folder / "vocab.txt").write_text("\n".join(words))
    return folder


@pytest.mark.parametrize("pooling", ["mean", "cls"])
def test_batches_give_what_each_text_gives_alone(folder, tmp_path, pooling):
    copy = shutil.copytree(folder, tmp_path / "copy")
    (copy / "1_Pooling").mkdir()
    (copy / "1_Pooling" / "config.json").write_text(json.dumps({"pooling_mode_cls_token": pooling == "cls"}))
    found = SentenceEncoder(str(copy), "cpu").encode(TEXTS)
    assert found["cut"].tolist() == [False, False, False, True, False]
    network, tokenizer = (
        auto.from_pretrained(copy) for auto in (transformers.AutoModel, transformers.AutoTokenizer)
    )
    for text, embedding in zip(TEXTS[:4], found["embeddings"], strict=False):
        last = network(**tokenizer(text, truncation=True, max_length=32, return_tensors="pt"))[0][0].detach()
        expected = last[0] if pooling == "cls" else last.mean(0)
        assert embedding == pytest.approx((expected / expected.norm()).numpy(), abs=1e-5)


def test_texts_are_embedded_once_however_the_set_changes(folder, tmp_path, monkeypatch):
    encode, seen = SentenceEncoder.encode, []
    monkeypatch.setattr(
        SentenceEncoder, "encode", lambda self, texts: seen.extend(texts) or encode(self, texts)
    )
    monkeypatch.setattr(_embedding, "_TEXTS_A_CHUNK", 16)
    texts, y = reviews(201)
    report = ed.audit(texts[:200], y[:200], str(folder), store=tmp_path, **QUICK)
    summary = report.to_dict()
    assert sorted(seen) == sorted(set(texts[:200]))
    assert np.mean(summary["curve"]["scores"][-1]) > 0.6
    assert summary["dimensions"]["stand_in"]["sizes"] == summary["dimensions"]["cost"]["sizes"]
    assert "That was not measured for your encoder" in report._repr_html_()
    seen.clear()
    ed.audit(texts, y, str(folder), store=tmp_path, **QUICK)
    assert seen == [texts[200]]


def test_a_budget_leaves_a_sample_of_the_texts(folder, monkeypatch):
    texts, y = reviews(300)
    monkeypatch.setattr(_analysis, "embed", lambda texts, *rest: _embedding.embed(texts[::2], *rest))
    summary = ed.audit(texts, y, str(folder), **QUICK).to_dict()
    assert (summary["data"]["rows"], summary["dimensions"]["rows"], summary["curve"]["sizes"][-1]) == (
        300,
        150,
        120,
    )
    assert any("only 150 of the 300 texts" in warning for warning in summary["warnings"])


def test_an_encoder_that_cannot_be_had_names_the_offline_choice(folder, tmp_path, monkeypatch):
    import huggingface_hub

    def offline(*_, **__):
        raise ConnectionError

    monkeypatch.setattr(huggingface_hub, "get_hf_file_metadata", offline)
    monkeypatch.setattr(huggingface_hub, "snapshot_download", offline)
    with pytest.raises(ed.InputError, match=r"could not be downloaded.*model='tfidf'"):
        ed.audit(*reviews(120), "encoder", **QUICK)
    copy = shutil.copytree(folder, tmp_path / "copy", ignore=shutil.ignore_patterns("vocab.txt"))
    with pytest.raises(ed.InputError, match=r"no tokenizer.*model='tfidf'"):
        ed.audit(*reviews(120), str(copy), **QUICK)


def test_a_pool_is_embedded_once(folder, monkeypatch):
    encode, seen = SentenceEncoder.encode, []
    monkeypatch.setattr(
        SentenceEncoder, "encode", lambda self, texts: seen.extend(texts) or encode(self, texts)
    )
    texts, y = reviews(150, seed=5)
    for known, end in ((40, 120), (60, 150)):
        assert len(ed.pick(texts[:known], y[:known], texts[known:end], 10, str(folder), n_jobs=1)) == 10
    assert sorted(seen) == sorted(texts)
