"""Regular expressions. Random ones are compared with onnxruntime's RE2 in the differential test."""

import numpy as np
import pytest

import whittle
from operators.harness import check, check_error, node, onnxruntime, run


def texts(*items):
    return np.array(items, object)


def full_match(pattern, *items):
    return node("RegexFullMatch", texts(*items), pattern=pattern)


def tokenizer(x, **attributes):
    settings = {"mark": 0, "mincharnum": 1, "pad_value": "#"} | attributes
    return node("Tokenizer", x, domain="com.microsoft", opset=1, **settings)


@pytest.mark.parametrize(
    "pattern",
    [
        *(
            "",
            "a|",
            "()",
            "(a*)*b",
            "(|a)+",
            "a{0}",
            "a{,2}",
            "a{02}",
            "a{2",
            r"a\B.",
            r"\Qa*",
            r"a\Q\E",
            r"\0|\_",
        ),
        *(
            "(?i)straße",
            "(?i)\u03c3+",
            "(?i)[^k]",
            "(?i)i",
            "(a(?i)b)b",
            "(?i)a|b",
            "(?<name>a)",
            "[a-]",
            "[[a]+",
        ),
        *(
            "[^]a]",
            r"[\x00-\x{10FFFF}]",
            "[[:cntrl:]]",
            r"[^\W\d]+",
            "(?m)a$\n^b",
            "a$\n",
            "(?s).+",
            "(a{2}){2,3}",
        ),
    ],
)
def test_syntax(pattern):
    words = "a b ab aB aBB B aa aaaa aaaaa aab a* a{,2} a{02} a{2 STRAẞE Σςσ \u212a İ \u0131 I - [a ] _ 😀"
    check(full_match(pattern, "", "\0", "\n", "a\n", "a\nb", *words.split()), onnxruntime)


@pytest.mark.parametrize(
    "pattern",
    [
        *(
            "(a",
            "a)",
            "[a",
            "[b-a]",
            "*a",
            "a**",
            "a++",
            "a{2}{3}",
            "a{1001}",
            "a{3,2}",
            "\\",
            r"\1",
            r"\Z",
            r"\xg",
        ),
        *(
            "(?=a)",
            "(?<!a)",
            "(?u)a",
            "(?P<>a)",
            "[[:word1:][:vowel:]]",
            r"\x{110000}",
            "((a{999}){999}){999}",
        ),
    ],
)
def test_what_is_no_expression_is_refused_as_in_onnxruntime(pattern):
    case = full_match(pattern, "a")

    check_error(case, "its regular expression is wrong")
    with pytest.raises(Exception, match="Invalid regex"):
        onnxruntime(case)


@pytest.mark.parametrize(
    ("pattern", "cause"),
    [(r"[\p{L}]", "Unicode classes"), (r"\C", "single bytes"), ("(" * 99 + ")" * 99, "nested")],
)
def test_what_is_not_implemented_is_refused_at_load(pattern, cause):
    with pytest.raises(whittle.Error, match=cause) as refusal:
        whittle.InferenceSession(full_match(pattern, "a").model.SerializeToString())

    assert refusal.value.code == whittle.ErrorCode.NOT_IMPLEMENTED


def test_text_that_is_not_utf8():
    case = full_match(".*", "a\udcff", "\udce2\udc82", "ok")
    # Naming the output keeps the run from the differential test, which cannot write such text into a model.
    (matches,) = whittle.InferenceSession(case.model.SerializeToString()).run(["y0"], case.feeds)
    assert matches.tolist() == [False, False, True]
    check_error(tokenizer(texts("ok", "\udcc0\udc80"), tokenexp="a"), "string 1 is not UTF-8")


def test_long_texts_take_linear_time():
    """Backtracking would not finish the first, and searching anew after each token not the second."""
    check(full_match("(a*)*b", "a" * 300_000), [np.array([False])], timeout_ms=20_000)
    (tokens,) = run(tokenizer(texts("a" * 300_000), tokenexp="a|a.*b"), timeout_ms=20_000)
    assert tokens.shape == (1, 300_000)


def test_matching_is_stopped_in_time():
    check_error(full_match("(.?){1000}(.*){1000}", "a" * 5_000_000), "timeout", timeout_ms=20)


@pytest.mark.parametrize(
    "case",
    [
        tokenizer(texts("The 2 naïve cats, it's", "", "x"), tokenexp="[a-zA-Z0-9_]+"),
        tokenizer(texts(["ab abc"], ["a"]), tokenexp="a|ab|abc", mark=1),
        tokenizer(texts("baab", "b"), tokenexp="a*"),
        tokenizer(texts("a. b;c  d", ";"), separators=[" ", "[.;]"]),
        tokenizer(texts("", " "), separators=[" "], mark=1),
        tokenizer(texts("né😀"), separators=[""], mark=1),
        tokenizer(np.empty((3, 0), object), tokenexp="a"),
    ],
    ids=str,
)
def test_tokenizer(case):
    check(case, onnxruntime)
