"""A real ONNX sentence encoder that is small enough to work out by hand: each token's state is its own axis."""

import numpy as np
from tokenizers import Tokenizer, models, pre_tokenizers, processors

WORDS = ["[PAD]", "[UNK]", "[CLS]", "cat", "dog", "query"]


def encoder_files(outside=None):
    """The model's files, by name. With `outside`, its weights are to be taken from the file of that name."""
    tokenizer = Tokenizer(models.WordLevel({word: id for id, word in enumerate(WORDS)}, unk_token="[UNK]"))
    tokenizer.pre_tokenizer = pre_tokenizers.Whitespace()
    tokenizer.add_special_tokens(["[CLS]"])
    tokenizer.post_processor = processors.TemplateProcessing(single="[CLS] $A", special_tokens=[("[CLS]", 2)])
    return {"tokenizer.json": tokenizer.to_str().encode(), "onnx/model.onnx": _model(outside)}


WEIGHTS = np.eye(len(WORDS), dtype="<f4").tobytes()


def _model(outside):
    data = [(13, _message((1, "location"), (2, outside))), (14, 1)] if outside else [(9, WEIGHTS)]
    table = _message((1, len(WORDS)), (1, len(WORDS)), (2, 1), (8, "table"), *data)
    gather = _message((1, "table"), (1, "input_ids"), (2, "states"), (4, "Gather"))
    graph = _message((1, gather), (2, "tiny"), (5, table), (11, _tensor("input_ids", 7)), (12, _tensor("states", 1)))
    return _message((1, 8), (7, graph), (8, _message((2, 13))))


def _tensor(name, element_type):
    return _message((1, name), (2, _message((1, _message((1, element_type))))))


def _message(*fields):
    """A protocol buffer, from each field's number and value."""
    encoded = b""
    for number, value in fields:
        if isinstance(value, int):
            encoded += _varint(number << 3) + _varint(value)
        else:
            data = value.encode() if isinstance(value, str) else value
            encoded += _varint(number << 3 | 2) + _varint(len(data)) + data
    return encoded


def _varint(number):
    return bytes([number]) if number < 128 else bytes([number & 127 | 128]) + _varint(number >> 7)
