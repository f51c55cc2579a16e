"""Local embeddings are pooled as their model asks, whatever they are batched with."""

import subprocess
import sys

import numpy as np
import pytest

from lockgate.core.errors import MissingExtra, ModelError, UsageError
from lockgate.models.embeddings import LocalEmbedder, resolve_embedder
from lockgate.models.embeddings.encoder import batches

from support.local_models import REFERENCE
from support.tiny_encoder import WEIGHTS, WORDS, encoder_files


def vector(**counts):
    counted = np.array([counts.get(word.strip("[]").lower(), 0) for word in WORDS])
    return pytest.approx(counted / np.linalg.norm(counted), abs=1e-6)


def test_padding_is_left_out_of_the_mean_and_order_is_kept(hub, drive):
    hub.publish("acme/tiny", encoder_files())
    vectors = drive(resolve_embedder("hf:acme/tiny")).embed_documents(["dog dog cat", "cat", "", "cat"])
    assert vectors.dtype == np.float32
    assert list(vectors) == [vector(cls=1, dog=2, cat=1), vector(cls=1, cat=1), vector(cls=1), vector(cls=1, cat=1)]


def test_batches_hold_texts_of_like_length():
    assert list(batches([500, 3, 2000, 500, 4])) == [[1, 4], [0, 3], [2]]


def test_many_texts_come_back_in_order(hub):
    hub.publish("acme/tiny", encoder_files())
    counts = [number * 7 % 11 for number in range(2100)]
    vectors = LocalEmbedder("acme/tiny").embed_documents(f"{'cat ' * n}{index}" for index, n in enumerate(counts))
    assert np.rint(vectors[:, 3] / vectors[:, 2]).tolist() == counts


def test_the_models_own_length_and_prompts_are_used(hub, drive):
    own = {
        "sentence_bert_config.json": {"max_seq_length": 3},
        "config_sentence_transformers.json": {"prompts": {"query": "query "}},
    }
    hub.publish("acme/tiny", encoder_files() | own)
    embedder = LocalEmbedder("acme/tiny")
    assert drive(embedder).embed_query("cat dog") == vector(cls=1, query=1, cat=1)
    assert drive(embedder).embed_documents(["cat dog dog"])[0] == vector(cls=1, cat=1, dog=1)
    assert (embedder.token_limit(), embedder.count_tokens("cat dog dog")) == (2, 3)
    assert LocalEmbedder("acme/tiny", max_tokens=9, document_prefix="dog ").token_limit() == 7


def test_the_models_own_pooling_is_used_or_refused(hub):
    for mode in ("cls_token", "max_tokens"):
        hub.publish(f"acme/{mode}", encoder_files() | {"1_Pooling/config.json": {f"pooling_mode_{mode}": True}})
    assert LocalEmbedder("acme/cls_token").embed_query("cat") == vector(cls=1)
    assert LocalEmbedder("acme/cls_token", pooling="mean").embed_query("cat") == vector(cls=1, cat=1)
    with pytest.raises(ModelError, match="pools by pooling_mode_max_tokens"):
        LocalEmbedder("acme/max_tokens").embed_query("cat")


def test_a_special_token_or_half_a_character_is_only_text(hub):
    hub.publish("acme/tiny", encoder_files())
    assert LocalEmbedder("acme/tiny").embed_query("[CLS] \udc80") == vector(cls=1, unk=4)


def test_a_process_loads_a_model_once(hub, tmp_path):
    (tmp_path / "onnx").mkdir()
    for name, data in encoder_files().items():
        (tmp_path / name).write_bytes(data)
    LocalEmbedder(tmp_path).load()
    (tmp_path / "onnx/model.onnx").unlink()
    assert resolve_embedder(f"hf:{tmp_path}").embed_query("dog") == vector(cls=1, dog=1)


def test_weights_in_a_file_that_was_not_checked_are_not_read(hub, tmp_path, monkeypatch):
    hub.publish("acme/tiny", encoder_files(outside="weights"))
    (tmp_path / "weights").write_bytes(WEIGHTS)
    monkeypatch.chdir(tmp_path)
    with pytest.raises(ModelError, match="Cannot load acme/tiny"):
        LocalEmbedder("acme/tiny").load()


def test_a_model_with_no_onnx_weights_is_refused(hub):
    hub.publish("acme/tiny", {"tokenizer.json": b"{}", "pytorch_model.bin": b"p"})
    with pytest.raises(ModelError, match="Choose an ONNX export"):
        LocalEmbedder("acme/tiny").load()


def test_a_missing_runtime_gives_the_install_command_before_any_download(hub, monkeypatch):
    monkeypatch.setitem(sys.modules, "onnxruntime", None)
    with pytest.raises(MissingExtra, match=r"pip install 'lockgate\[knowledge\]'"):
        resolve_embedder().embed_query("cat")
    assert hub.requests == []


@pytest.mark.parametrize("setting", [{"pooling": "max"}, {"max_tokens": 0}, {"query_prefix": 1}])
def test_a_bad_setting_is_refused(setting):
    with pytest.raises(UsageError, match=next(iter(setting))):
        LocalEmbedder(**setting)


@pytest.mark.local_model
def test_the_default_gives_the_vectors_of_the_reference_model(no_downloads):
    import torch
    import transformers

    texts = ["The cat sat.", "Remboursé en 5 jours. 退款", "", "one two three " * 200]
    name, pinned = REFERENCE[0], {"revision": REFERENCE[1], "local_files_only": True}
    tokenizer = transformers.AutoTokenizer.from_pretrained(name, **pinned)
    batch = tokenizer(texts, padding=True, truncation=True, max_length=256, return_tensors="pt")
    states = transformers.AutoModel.from_pretrained(name, **pinned)(**batch).last_hidden_state
    expected = torch.nn.functional.normalize((states * batch["attention_mask"][..., None]).sum(1)).detach().numpy()
    assert resolve_embedder().embed_documents(texts) == pytest.approx(expected, abs=1e-5)


def test_embedding_imports_no_torch(hub):
    hub.publish("acme/tiny", encoder_files())
    code = (
        "import sys; from lockgate.models.embeddings import LocalEmbedder;"
        "LocalEmbedder('acme/tiny').embed_query('cat'); sys.exit('torch' in sys.modules)"
    )
    assert subprocess.run([sys.executable, "-c", code], capture_output=True, timeout=120).returncode == 0
