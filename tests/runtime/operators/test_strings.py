"""Operators on strings and tokens."""

import itertools
import unicodedata

import numpy as np
import pytest

from operators.harness import broadcastable, check, check_error, ints, node, onnxruntime, random, random_shape


def strings(*values):
    return np.array(values, object)


def test_concat_broadcasts():
    rng = np.random.default_rng(0)
    for _ in range(20):
        shape = random_shape(rng, least=0)
        a, b = (random(rng, broadcastable(rng, shape), object) for _ in range(2))
        check(node("StringConcat", a, b), [np.asarray(a + b, object)])


@pytest.mark.parametrize("delimiter", [None, "", " ", "a", "aa", "é"])
@pytest.mark.parametrize("most", [None, 0, 1, 3])
def test_split(delimiter, most):
    rng = np.random.default_rng(1)
    texts = ["".join(rng.choice(list("aab  \t\né"), rng.integers(9))) for _ in range(60)]
    case = node("StringSplit", strings(*texts).reshape(6, 10), delimiter=delimiter, maxsplit=most, outputs=2)
    check(case, onnxruntime)


@pytest.mark.parametrize(("action", "change"), [("LOWER", str.lower), ("UPPER", str.upper)])
def test_case_like_python(action, change):
    # Later versions of Unicode add letters, so this keeps to those that have long been there.
    letters = [chr(code) for code in range(1, 0x10000) if unicodedata.ucd_3_2_0.category(chr(code))[0] != "C"]
    letters = [letter for letter in letters if len(change(letter)) == 1 and change(letter) < "\ua7c0"]
    text = "\U0001f600".join(letters)
    expected = "\U0001f600".join(map(change, letters))
    check(node("StringNormalizer", strings(text), case_change_action=action), [strings(expected)])


@pytest.mark.parametrize(
    ("attributes", "expected"),
    [
        ({}, ["Straße", "", "the end"]),
        ({"is_case_sensitive": 1}, ["The", "Straße", "", "été", "the end"]),
        ({"case_change_action": "LOWER", "locale": "de_DE"}, ["straße", "", "the end"]),
    ],
)
def test_stop_words(attributes, expected):
    x = strings("The", "Straße", "", "été", "the", "the end")
    case = node("StringNormalizer", x[None], stopwords=["the", "ÉTÉ"], **attributes)
    check(case, [strings(*expected)[None]])


def vectorizer(x, **changes):
    attributes = {
        "pool_int64s": [1, 2, 1, 2],
        "ngram_counts": [0, 2],
        "ngram_indexes": [0, 1, 2],
        "min_gram_length": 1,
        "max_gram_length": 2,
        "max_skip_count": 0,
        "mode": "TF",
    }
    return node("TfIdfVectorizer", x, **attributes | changes)


@pytest.mark.parametrize("mode", ["TF", "IDF", "TFIDF"])
@pytest.mark.parametrize("dtype", [np.int32, np.int64, object])
def test_ngrams(mode, dtype):
    rng = np.random.default_rng(2)
    for _ in range(10):
        grams = [list(itertools.product([-1, 0, 1], repeat=length))[::2] for length in (1, 2, 3)]
        pool, count = [token for group in grams for gram in group for token in gram], sum(map(len, grams))
        x = rng.integers(-1, 3, random_shape(rng, 1, 2, most=20))
        shortest, longest = np.sort(rng.integers(1, 4, 2)).tolist()
        case = vectorizer(
            x.astype(str).astype(object) if dtype is object else x.astype(dtype),
            pool_int64s=None if dtype is object else pool,
            pool_strings=list(map(str, pool)) if dtype is object else None,
            ngram_counts=[0, len(grams[0]), len(grams[0]) + 2 * len(grams[1])],
            ngram_indexes=rng.permutation(count).tolist(),
            weights=rng.random(count).tolist(),
            min_gram_length=shortest,
            max_gram_length=longest,
            max_skip_count=int(rng.integers(4)),
            mode=mode,
        )
        check(case, onnxruntime)


def test_any_number_of_skips():
    check(vectorizer(ints(1, 0, 0, 2, 2), max_skip_count=2**63 - 1), [np.float32([1, 2, 2])])


@pytest.mark.parametrize(
    ("case", "message"),
    [
        (node("StringConcat", strings("a", "b"), strings("a", "b", "c")), "do not broadcast"),
        (node("StringNormalizer", strings(["a"], ["b"])), "one row"),
        (node("StringNormalizer", strings("I"), locale="tr_TR"), "not implemented"),
        (vectorizer(strings("a")), "'pool_strings' is missing"),
        (vectorizer(ints(1), ngram_counts=[0, 9]), "does not fit"),
        (vectorizer(ints(1), ngram_indexes=[0]), "too short"),
        (vectorizer(ints(1), ngram_indexes=[0, 1, -1]), "out of range"),
        (vectorizer(ints(1), weights=[1.0]), "too short"),
        (vectorizer(ints(1), min_gram_length=0), "out of range"),
    ],
    ids=str,
)
def test_errors(case, message):
    check_error(case, message)
