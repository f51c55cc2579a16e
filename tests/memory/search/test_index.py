import math
import random
import subprocess
import sys
from collections import Counter

import pytest

from lockgate.core.errors import UsageError
from lockgate.memory.search import SearchIndex, pack_terms


def index_of(*texts):
    index = SearchIndex()
    for text in texts:
        index.add(text, text)
    return index


def keys(hits):
    return [hit.key for hit in hits]


@pytest.mark.parametrize(
    ("query", "text"),
    [
        ("cafe zurich", "Café in Zürich"),
        ("CAFÉ", "cafe\u0301"),
        ("strasse", "Straße"),
        ("lodz", "Łódź"),
        ("istanbul", "İstanbul"),
        ("inv2041", "See INV-2041."),
        ("INV-2041", "see inv2041"),
        ("2041", "(INV-2041)"),
        ("INV-2041", "\uff29\uff2e\uff36\uff0d\uff12\uff10\uff14\uff11"),
        ("office", "o\ufb03ce"),
        ("warranty", "war\u00adranty"),
        ("retries", "max_retries=3"),
        ("policies", "our policy"),
        ("shipped", "free shipping"),
        ("invoices", "one invoice"),
        ("退款", "我们的退款政策是三十天"),
        ("猫", "私は猫が好きです"),
        ("iphone", "新しいiPhoneを買った"),
        ("환불", "환불은 30일 이내에"),
        ("คืนเงิน", "นโยบายการคืนเงินของเรา"),
        ("वापसी", "धन वापसी नीति"),
        ("ЖИЗНЬ", "жизнь"),
        ("كتب", "كَتَبَ"),
        ("the who", "The Who"),
    ],
)
def test_a_word_is_found_however_it_is_written(query, text):
    assert keys(index_of("something else", "今日", "विकास", text).search(query)) == [text]


@pytest.mark.parametrize(
    "query", ['"red', "red*", "NOT red", "text:red", "NEAR(red, 2)", "-red", "red\0", "\ud800 red"]
)
def test_a_query_has_no_syntax(query):
    assert keys(index_of("red", "redder", "blue").search(query)) == ["red"]


@pytest.mark.parametrize("query", [None, "", "  ", "?!", "green"])
def test_a_query_with_no_known_word_finds_nothing(query):
    assert index_of("red", "").search(query) == []


def test_filler_words_do_not_make_a_match():
    assert keys(index_of("what is the time", "refund policy").search("What is the refund?")) == ["refund policy"]


def test_the_whole_code_beats_its_parts():
    assert keys(index_of("2041 INV", "INV-2042", "INV-2041").search("inv-2041"))[0] == "INV-2041"


def test_neighbouring_characters_beat_scattered_ones():
    assert keys(index_of("京の東", "東京の").search("東京")) == ["東京の", "京の東"]


@pytest.mark.parametrize("query", ["INV-2041", "When is the supplier's inv2041 overdue?", "发票INV-2041"])
def test_the_only_text_with_a_code_wins_though_its_vector_is_the_farthest(query):
    index = SearchIndex()
    for number in range(2000, 2100):
        index.add(number, f"Invoice INV-{number}", [[1, 9 if number == 2041 else (number - 2000) / 30]])
    assert index.search(query, [1, 0])[0].key == 2041


def test_meaning_and_words_each_find_what_the_other_misses():
    index = SearchIndex()
    index.add("unrelated", "parking", [[0, 1]])
    index.add("meaning", "money back", [[1, 0]])
    index.add("words", "refund")
    index.add("both", "refund", [[1, 0.1]])
    index.add("neither", "lunch")
    hits = index.search("refund", [1, 0])
    assert (hits[0].key, set(keys(hits[1:3])), keys(hits[3:])) == ("both", {"meaning", "words"}, ["unrelated"])


def test_by_vector_alone_a_key_scores_the_cosine_of_its_nearest():
    index = SearchIndex()
    index.add("two", vectors=[[0, 5], [3, 4]])
    index.add("opposite", vectors=[[-2, 0]])
    index.add("zero", vectors=[[0, 0]])
    assert [hit[:2] for hit in index.search(vector=[9, 0])] == [
        ("two", pytest.approx(0.6)),
        ("zero", 0),
        ("opposite", -1),
    ]


def test_a_filter_reaches_past_any_number_of_better_keys():
    index = SearchIndex()
    index.extend(range(900), [pack_terms("same")] * 900, [[1, number] for number in range(900)])
    assert keys(index.search(vector=[0, 1], limit=2, where=lambda key: key < 5)) == [4, 3]
    assert keys(index.search("same", limit=2, where=lambda key: key > 800)) == [801, 802]


@pytest.mark.parametrize("vectors", [[[1, 2, 3]], [[1, math.nan]], [[1, 2], [1]], [["a", "b"]], [[]], [1, 2]])
def test_bad_vectors_are_refused_and_change_nothing(vectors):
    index = SearchIndex()
    index.add("key", "old", [[1, 0]])
    with pytest.raises(UsageError, match="embedder"):
        index.add("key", "new", vectors)
    assert (keys(index.search("old")), index.search("new"), len(index)) == (["key"], [], 1)


def naive_scores(texts, query):
    counts = {key: Counter(text.split()) for key, text in texts.items()}
    average = sum(count.total() for count in counts.values()) / len(counts)
    holders = {word: sum(word in count for count in counts.values()) for word in query}
    rarity = {word: math.log(1 + (len(counts) - n + 0.5) / (n + 0.5)) for word, n in holders.items()}
    return {
        key: sum(rarity[w] * own[w] * 2.2 / (own[w] + 1.2 * (0.25 + 0.75 * own.total() / average)) for w in query)
        / sum(rarity.values())
        for key, own in counts.items()
        if any(word in own for word in query)
    }


@pytest.mark.parametrize("size", [40, 1200])
def test_scores_match_a_naive_reference_through_any_changes(size):
    chance, index, texts, vectors = random.Random(size), SearchIndex(), {}, {}
    for _ in range(6):
        batch = chance.choices(range(size), k=size)
        words = [" ".join(str(chance.randrange(30)) for _ in range(chance.randrange(9))) for _ in batch]
        angles = [chance.uniform(0, 3) for _ in batch]
        index.extend(batch, list(map(pack_terms, words)), [[math.cos(angle), math.sin(angle)] for angle in angles])
        texts.update(zip(batch, words, strict=True))
        vectors.update(zip(batch, map(math.cos, angles), strict=True))
        for key in chance.sample(sorted(texts), size // 3):
            index.remove(key)
            del texts[key], vectors[key]
        by_words, by_vector = index.search("1 2 99", limit=size), index.search(vector=[1, 0], limit=size)
        assert dict(hit[:2] for hit in by_words) == pytest.approx(naive_scores(texts, ["1", "2", "99"]), abs=1e-5)
        assert dict(hit[:2] for hit in by_vector) == pytest.approx(vectors, abs=1e-5)
        for hits in (by_words, by_vector):
            assert [hit.score for hit in hits] == sorted((hit.score for hit in hits), reverse=True)
        assert index.search("1 2 99", limit=3) == by_words[:3]


def test_an_emptied_index_takes_vectors_of_another_length():
    index = SearchIndex()
    index.add("old", vectors=[[1, 0]])
    index.remove("old")
    index.add("new", vectors=[[1, 0, 0]])
    assert keys(index.search(vector=[1, 0, 0])) == ["new"]


def test_keywords_work_without_numpy_and_vectors_name_the_extra():
    program = """
import sys
sys.modules["numpy"] = None
from lockgate.memory.search import SearchIndex, pack_terms
index = SearchIndex()
index.extend(range(600), [pack_terms(f"item {number}") for number in range(600)])
print(index.search("item 77")[0].key)
index.add("key", vectors=[[1.0]])
"""
    done = subprocess.run([sys.executable, "-c", program], capture_output=True, text=True, check=False)
    assert done.stdout == "77\n"
    assert "pip install 'lockgate[knowledge]'" in done.stderr


def test_many_keys_with_no_words_can_be_added_and_removed():
    index = index_of("red")
    index.extend(range(600), [pack_terms("")] * 600)
    assert keys(index.search("red")) == ["red"]
    for key in range(600):
        index.remove(key)
    assert (keys(index.search("red")), len(index)) == (["red"], 1)
