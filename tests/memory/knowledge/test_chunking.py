import random

import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from lockgate.memory.knowledge.chunking import chunks_of


def words(text):
    return len(text.split())


def texts(text, most, count=words):
    return [chunk.text for chunk in chunks_of(text, "", most, count)]


def prose(sentences):
    chance = random.Random(1)
    return [" ".join(f"w{chance.randrange(999)}" for _ in range(chance.randint(5, 25))) + "." for _ in range(sentences)]


@settings(derandomize=True, deadline=None, database=None)
@given(st.text("ab .|\n\r\t。語\ud800", max_size=400), st.text("xy >", max_size=60), st.sampled_from([words, len]))
def test_chunks_fit_and_lose_nothing(text, where, count):
    chunks = chunks_of(text, where, 16, count)
    assert "".join("".join(chunk.text for chunk in chunks).split()) == "".join(text.split())
    assert all(chunk.text and count(chunk.embedded) <= 16 and chunk.where == where for chunk in chunks)


def test_a_cut_falls_between_paragraphs_rather_than_sentences_and_never_at_a_wrapped_line():
    first, second = "a b c. d e\nf g h.", "i j k l. m n\no p q r."
    assert texts(f"{first}\n\n{second}", 16) == [first, second]
    assert texts("a b c d e\nf g h i. j k l m\nn o p q.", 16) == ["a b c d e\nf g h i.", "j k l m\nn o p q."]


def test_a_tables_row_stays_whole():
    rows = [f"Name: Dr. No{number} | Note: Paid. Thanks" for number in range(9)]
    assert [line for text in texts("\n".join(rows), 16) for line in text.split("\n")] == rows


def test_text_without_spaces_is_cut_at_its_full_stops():
    assert texts("退款需要五个工作日完成。包裹在星期一早上发出。", 16, len) == [
        "退款需要五个工作日完成。",
        "包裹在星期一早上发出。",
    ]


def test_one_endless_word_is_cut_though_the_tokenizer_takes_it_for_one_token():
    assert max(map(len, texts("x" * 5000, 16))) <= 16 * 12


def test_a_new_sentence_changes_only_the_chunks_around_it():
    sentences = prose(400)
    before = set(texts(" ".join(sentences), 100))
    for at in range(0, 400, 40):
        after = texts(" ".join([*sentences[:at], "This sentence is a new one.", *sentences[at:]]), 100)
        assert 1 <= len(set(after) - before) <= 4 < len(after) / 10


@pytest.mark.parametrize(
    ("where", "embedded"),
    [
        ("Returns > Refunds", "Returns > Refunds\ntext"),
        ("sheet Q1, row 14", "sheet Q1\ntext"),
        ("page 3", "text"),
        ("lines 3-9", "text"),
        ("paragraph 1", "text"),
    ],
)
def test_a_heading_is_embedded_with_its_text_but_a_position_is_not(where, embedded):
    assert [chunk.embedded for chunk in chunks_of("text", where, 16, words)] == [embedded]
