"""Steps that add an operator of ai.onnx.ml, or one that scikit-learn's text and distances become."""

from typing import Any

import numpy as np
from onnx import TensorProto, helper, numpy_helper

from .builder import Builder, DoesNotFitError, Shape, Value
from .patterns import Step

ML = "ai.onnx.ml"
MICROSOFT = "com.microsoft"
TRANSFORMS = ("NONE", "SOFTMAX", "LOGISTIC", "SOFTMAX_ZERO")
MODES = ("LEQ", "LT", "GTE", "GT", "EQ", "NEQ")
WORDS = ("", "a", "b", "ab", "été", "Z")
NUMERIC = (np.float32, np.float32, np.float64, np.int64, np.int32)


def ml_opset(g: Builder) -> int:
    """The version that goes with the graph's default opset."""
    return 1 + sum(g.opset >= first for first in (11, 14, 20, 23))


def add(
    g: Builder, op: str, inputs: list[Value], *results: tuple[Any, Shape], domain: str = ML, **attributes: Any
) -> list[Value]:
    # Other steps would do arithmetic on strings, if they knew their shape.
    outputs = [g.placeholder(dtype, shape, known=np.dtype(dtype).kind != "O") for dtype, shape in results]
    names = [[value.name for value in side] for side in (inputs, outputs)]
    g.add(helper.make_node(op, *names, domain=domain, **attributes), outputs)
    return outputs


def reals(g: Builder, count: int, least: float = -1, most: float = 1) -> list[float]:
    return list(g.uniform((count,), least, most, np.float32).tolist())


def table(g: Builder, dtypes: tuple[Any, ...] = NUMERIC, gaps: bool = False) -> Value:
    """Rows of a few halves and whole numbers, so that they often equal a threshold or a key."""
    dtype = np.dtype(g.one_of(*dtypes))
    choices = [-1, -0.5, -0.0, 0, 0.5, 1, 2, *([np.nan, np.inf] if gaps and dtype.kind == "f" else [])]
    shape = (g.between(1, 5),) if g.chance(0.1) else (g.one_of(1, 2, 5, 70), g.one_of(1, 2, 3, 9, 17))
    return g.leaf(g.numbers.choice(choices, shape).astype(dtype), fed=0.9)


def rows_of(x: Value) -> int:
    return x.shape[0] if x.rank == 2 else 1


def strings(g: Builder, shape: Shape, choices: Any = WORDS) -> Value:
    return g.leaf(np.asarray(g.numbers.choice(choices, shape)).astype(object), fed=0.9)


def labels(g: Builder, count: int, integers: str) -> tuple[Any, dict[str, Any]]:
    if g.chance(0.5):
        return object, {"classlabels_strings": g.random.sample(WORDS, count)}
    return np.int64, {integers: g.random.sample(range(-3, 9), count)}


def select(g: Builder) -> None:
    x = strings(g, g.shape(1, 3)) if g.chance(0.3) else table(g)
    if not x.size:
        raise DoesNotFitError
    indices = g.constant(g.integers((g.between(1, 4),), 0, x.shape[-1] - 1))
    add(g, "ArrayFeatureExtractor", [x, indices], (x.dtype, (*(x.shape[:-1] or (1,)), indices.size)))


def binarize(g: Builder) -> None:
    x = table(g, (np.float32,))
    add(g, "Binarizer", [x], (x.dtype, x.shape), threshold=g.maybe(0.5, -0.25))


def impute(g: Builder) -> None:
    x = table(g, (np.float32, np.int64), gaps=True)
    count = g.one_of(1, x.shape[-1], 4)
    if x.dtype == np.int64:
        given = {"imputed_value_int64s": list(range(7, 7 + count)), "replaced_value_int64": g.between(-1, 1)}
    else:
        given = {"imputed_value_floats": reals(g, count), "replaced_value_float": g.one_of(np.nan, 0.0, 0.5)}
    add(g, "Imputer", [x], (x.dtype, x.shape), **given)


def scale(g: Builder) -> None:
    x = table(g, gaps=True) if g.chance(0.5) else g.pick(1, 3, [np.float32])
    count = g.one_of(1, max(x.shape[min(x.rank - 1, 1)], 1))
    add(g, "Scaler", [x], (np.float32, x.shape), offset=reals(g, count), scale=reals(g, count))


def normalize(g: Builder) -> None:
    x = table(g)
    add(g, "Normalizer", [x], (np.float32, x.shape), norm=g.one_of("MAX", "L1", "L2"))


def join(g: Builder) -> None:
    first = table(g)
    inputs = [
        first,
        *(g.tensor((rows_of(first), g.between(1, 4)), first.dtype) for _ in range(g.between(0, 2))),
    ]
    widths = [g.one_of(x.shape[-1], g.between(1, 4)) for x in inputs]
    add(g, "FeatureVectorizer", inputs, (np.float32, (rows_of(first), sum(widths))), inputdimensions=widths)


def one_hot(g: Builder) -> None:
    if g.chance(0.5):
        x, known = strings(g, g.shape(1, 2)), {"cats_strings": g.random.choices(WORDS, k=4)}
    else:
        x, known = table(g, NUMERIC[:4]), {"cats_int64s": g.random.choices(range(-1, 3), k=4)}
    add(g, "OneHotEncoder", [x], (np.float32, (*x.shape, 4)), zeros=g.maybe(1), **known)


def map_categories(g: Builder) -> None:
    x = strings(g, g.shape()) if g.chance(0.5) else table(g, (np.int64,))
    result = (np.int64 if x.dtype == object else object, x.shape)
    words, numbers = g.random.sample(WORDS, 3), g.random.sample(range(-1, 4), 3)
    defaults = {"default_string": g.maybe("?"), "default_int64": g.maybe(9)}
    if g.chance(0.5):
        add(g, "CategoryMapper", [x], result, cats_strings=words, cats_int64s=numbers, **defaults)
    elif ml_opset(g) == 1:
        add(g, "LabelEncoder", [x], result, classes_strings=words, **defaults)
    elif x.dtype == object:
        add(g, "LabelEncoder", [x], result, keys_strings=words, values_int64s=numbers, **defaults)
    else:
        add(g, "LabelEncoder", [x], result, keys_int64s=numbers, values_strings=words, **defaults)


def linear_classifier(g: Builder) -> None:
    x, scores = table(g), g.between(1, 4)
    classes = g.one_of(1, 2, 2) if scores == 1 else scores
    dtype, named = labels(g, classes, "classlabels_ints")
    add(
        *(g, "LinearClassifier", [x], (dtype, (rows_of(x),)), (np.float32, (rows_of(x), classes))),
        coefficients=reals(g, scores * x.shape[-1]),
        intercepts=reals(g, scores),
        multi_class=g.maybe(0, 1),
        post_transform=g.maybe(*TRANSFORMS),
        **named,
    )


def linear_regressor(g: Builder) -> None:
    x, targets = table(g, (np.float32,)), g.between(1, 3)
    add(
        *(g, "LinearRegressor", [x], (np.float32, (rows_of(x), targets))),
        coefficients=reals(g, targets * x.shape[-1]),
        intercepts=g.maybe(reals(g, targets)),
        targets=targets,
        post_transform=g.maybe(*TRANSFORMS[:3]),
    )


def kernel(g: Builder) -> dict[str, Any]:
    return {
        "kernel_type": g.one_of("LINEAR", "POLY", "RBF", "SIGMOID"),
        "kernel_params": [g.one_of(0.05, 0.2), g.one_of(0.0, 0.5), g.one_of(2.0, 3.0)],
    }


def svm_classifier(g: Builder) -> None:
    x, classes = table(g), g.between(2, 4)
    duels = classes * (classes - 1) // 2
    dtype, given = labels(g, classes, "classlabels_ints")
    columns = classes
    if g.chance(0.2):
        given |= {"coefficients": reals(g, classes * x.shape[-1], g.one_of(-1, 0)), "rho": reals(g, 1)}
    else:
        sizes = [g.between(1, 3) for _ in range(classes)]
        given |= {
            "vectors_per_class": sizes,
            "support_vectors": reals(g, sum(sizes) * x.shape[-1]),
            "coefficients": reals(g, (classes - 1) * sum(sizes)),
            "rho": reals(g, duels),
        }
        if g.chance(0.5):
            given |= {"prob_a": reals(g, duels), "prob_b": reals(g, duels)}
        else:
            columns = max(duels, 2)
    results = (dtype, (rows_of(x),)), (np.float32, (rows_of(x), columns))
    add(g, "SVMClassifier", [x], *results, post_transform=g.maybe(*TRANSFORMS), **kernel(g), **given)


def svm_regressor(g: Builder) -> None:
    x, supports = table(g, (np.float32,)), g.between(0, 4)
    add(
        *(g, "SVMRegressor", [x], (np.float32, (rows_of(x), 1))),
        n_supports=supports,
        support_vectors=reals(g, supports * x.shape[-1]) or None,
        coefficients=reals(g, supports or x.shape[-1]),
        rho=reals(g, 1),
        one_class=g.maybe(0, 1),
        post_transform=g.maybe(*TRANSFORMS),
        **kernel(g),
    )


def trees(g: Builder, x: Value, prefix: str, targets: list[int], least: float = -1) -> dict[str, Any]:
    """Uneven trees, whose leaves have a weight for one of `targets` or for each."""
    modes = g.one_of(MODES[:1], MODES[1:2], MODES)
    dense = g.chance(0.5)
    nodes, weights = [], []
    for tree in g.random.sample(range(40), g.one_of(1, 2, 5, 20)):
        size, at = 1, 0
        while at < size:
            threshold = g.one_of(-1, -0.5, 0, 0.5, 1, 0.25)
            if size < 24 and g.chance(0.6):
                mode = f"BRANCH_{g.one_of(*modes)}"
                nodes.append((tree, at, mode, g.between(0, x.shape[-1] - 1), threshold, size, size + 1))
                size += 2
            else:
                nodes.append((tree, at, "LEAF", 0, 0, 0, 0))
                chosen = targets if dense else [g.one_of(*targets)]
                weights += [(tree, at, target, g.random.uniform(least, 1)) for target in chosen]
            at += 1
    names = [f"nodes_{name}" for name in ("treeids", "nodeids", "modes", "featureids", "values")]
    names += ["nodes_truenodeids", "nodes_falsenodeids"]
    names += [f"{prefix}_{name}" for name in ("treeids", "nodeids", "ids", "weights")]
    columns = [*zip(*nodes, strict=True), *zip(*weights, strict=True)]
    given: dict[str, Any] = {name: list(column) for name, column in zip(names, columns, strict=True)}
    given["nodes_values"] = [float(value) for value in given["nodes_values"]]
    given["nodes_missing_value_tracks_true"] = g.maybe([g.between(0, 1) for _ in nodes])
    given["nodes_hitrates"] = g.maybe([1.0] * len(nodes))
    if x.dtype == np.float64 and ml_opset(g) >= 3 and g.chance(0.5):
        for name in ("nodes_values", f"{prefix}_weights"):
            given[f"{name}_as_tensor"] = numpy_helper.from_array(np.array(given.pop(name)))
    return given


def tree_classifier(g: Builder) -> None:
    if ml_opset(g) == 5:
        raise DoesNotFitError
    x, classes = table(g, gaps=True), g.between(2, 4)
    dtype, named = labels(g, classes, "classlabels_int64s")
    scored = [g.one_of(0, 0, 0, 1)] if classes == 2 and g.chance(0.9) else list(range(classes))
    add(
        *(g, "TreeEnsembleClassifier", [x], (dtype, (rows_of(x),)), (np.float32, (rows_of(x), classes))),
        base_values=g.maybe(reals(g, g.one_of(len(scored), classes))),
        post_transform=g.maybe(*TRANSFORMS),
        **trees(g, x, "class", scored, g.one_of(-1, -1, -1, 0)),
        **named,
    )


def tree_regressor(g: Builder) -> None:
    if ml_opset(g) == 5:
        raise DoesNotFitError
    x, targets = table(g, NUMERIC[:3], gaps=True), g.one_of(1, 1, 2, 3)
    add(
        *(g, "TreeEnsembleRegressor", [x], (np.float32, (rows_of(x), targets))),
        n_targets=targets,
        aggregate_function=g.maybe("SUM", "AVERAGE", "MIN", "MAX"),
        base_values=g.maybe(reals(g, targets)),
        post_transform=g.maybe(*TRANSFORMS),
        **trees(g, x, "target", list(range(targets))),
    )


def zip_map(g: Builder) -> None:
    x = g.pick(1, 2, [np.float32])
    if len(g.scopes) > 1 or not 0 < x.shape[-1] <= len(WORDS):
        raise DoesNotFitError
    dtype, named = labels(g, x.shape[-1], "classlabels_int64s")
    key = TensorProto.STRING if dtype is object else TensorProto.INT64
    kind = helper.make_map_type_proto(key, helper.make_tensor_type_proto(TensorProto.FLOAT, None))
    maps = Value(g.name(), helper.make_sequence_type_proto(kind), np.dtype(object), (), known=False)
    g.add(helper.make_node("ZipMap", [x.name], [maps.name], domain=ML, **named), [maps])


def read_map(g: Builder) -> None:
    if len(g.scopes) > 1:
        raise DoesNotFitError
    text = g.chance(0.3)
    keys = g.random.sample(WORDS if text else range(6), g.between(1, 5))
    element = helper.make_tensor_type_proto(TensorProto.FLOAT, [])
    kind = helper.make_map_type_proto(TensorProto.STRING if text else TensorProto.INT64, element)
    entries = Value(g.name(), kind, np.dtype(object), (), known=False)
    g.inputs.append(helper.make_value_info(entries.name, kind))
    g.feeds[entries.name] = dict(zip(keys, reals(g, len(keys), -9, 9), strict=True))
    if text or g.chance(0.4):
        known = (
            {"string_vocabulary": g.random.choices(WORDS, k=4)}
            if text
            else {"int64_vocabulary": [4, 0, 2, 9]}
        )
        add(g, "DictVectorizer", [entries], (np.float32, (1, 4)), **known)
        return
    name, dtype = g.one_of(("TO_FLOAT", np.float32), ("TO_INT64", np.int64), ("TO_STRING", object))
    width = g.maybe(1, 4, 8)
    form = {"map_form": "SPARSE", "max_map": width} if width else {"map_form": "DENSE", "max_map": 1}
    add(g, "CastMap", [entries], (dtype, (1, width or len(keys))), cast_to=name, **form)


def distances(g: Builder) -> None:
    """onnxruntime subtracts large squares, so the rows are kept far enough apart for that."""
    dtype, width = g.one_of(np.float32, np.float64), g.one_of(1, 3, 8, 19)
    a, b = (g.leaf(g.uniform((g.between(1, 5), width), low, low + 1, dtype), 0.7) for low in (1, -2))
    result = (dtype, (a.shape[0], b.shape[0]))
    add(g, "CDist", [a, b], result, domain=MICROSOFT, metric=g.maybe("euclidean", "sqeuclidean"))


def murmur(g: Builder) -> None:
    long = (*WORDS, "four", "seven c", "exactly twelve")
    x = strings(g, g.shape(1, 2), long) if g.chance(0.5) else table(g)
    positive = g.between(0, 1)
    result = (np.uint32 if positive else np.int32, x.shape)
    add(g, "MurmurHash3", [x], result, domain=MICROSOFT, positive=positive, seed=g.maybe(1, 2**31 + 5))


ATOMS = (
    *("a", "b", "é", "K", " ", ".", "1", "-", r"\.", r"\n", r"\x61", r"\x{1F600}", r"\141", r"\Qa.\E", "{"),
    *(
        r"\w",
        r"\W",
        r"\d",
        r"\s",
        r"\S",
        "[ab]",
        "[^a ]",
        "[a-zé]",
        r"[\d_-]",
        "[]a]",
        "[[:upper:][:^print:]]",
    ),
)
PLACES = ("^", "$", r"\b", r"\A", r"\z")
REPEATS = ("", "", "", "*", "+", "?", "+?", "{2}", "{1,3}", "{2,}", "{0,2}")
LETTERS = "aaabb  AB1._-\néÉkK😀"


def expression(g: Builder, depth: int = 0) -> str:
    def piece() -> str:
        if g.chance(0.1):
            return g.one_of(*PLACES)
        if depth < 2 and g.chance(0.25):
            start = g.one_of("(", "(?:", "(?i:", "(?s:", "(?m:", "(?-i:", f"(?P<{g.name()}>")
            return f"{start}{expression(g, depth + 1)}){g.one_of(*REPEATS)}"
        return g.one_of(*ATOMS) + g.one_of(*REPEATS)

    flags = g.one_of("(?i)", "(?ms)", "(?U)") if g.chance(0.15) else ""
    return flags + "|".join(
        "".join(piece() for _ in range(g.one_of(1, 1, 2, 3))) for _ in range(g.between(1, 2))
    )


def texts(g: Builder, shape: Shape, longest: int) -> Value:
    return strings(g, shape, ["".join(g.random.choices(LETTERS, k=g.between(0, longest))) for _ in range(40)])


def full_match(g: Builder) -> None:
    if g.opset < 20:
        raise DoesNotFitError
    x = texts(g, (*g.shape(0, 1), 30), 3)
    add(g, "RegexFullMatch", [x], (np.bool_, x.shape), domain="", pattern=expression(g))


def tokenize(g: Builder) -> None:
    def solid(depth: int) -> str:
        """It takes a character at least: after an empty match at the end, onnxruntime reads past the text."""
        return f"(?:{expression(g, depth)})?{g.one_of(*ATOMS)}(?:{expression(g, depth)})"

    x = texts(g, g.shape(1, 2), 16)
    if g.chance(0.1):
        given = g.one_of({"tokenexp": "."}, {"separators": [""]}) | {"mincharnum": 1}
    elif g.chance(0.6):
        given = {"tokenexp": solid(0), "mincharnum": g.between(1, 3)}
    else:
        separators = [solid(2) for _ in range(g.between(1, 3))]
        given = {"separators": separators, "mincharnum": g.between(1, 2)}
    kind = helper.make_tensor_type_proto(TensorProto.STRING, None)
    tokens = Value(g.name(), kind, np.dtype(object), (), known=False)
    given |= {"mark": g.between(0, 1), "pad_value": g.one_of("#", "")}
    g.add(helper.make_node("Tokenizer", [x.name], [tokens.name], domain=MICROSOFT, **given), [tokens])


CLASSICAL: dict[Step, int] = {
    **dict.fromkeys((select, binarize, impute, scale, normalize, join, one_hot, map_categories), 1),
    **dict.fromkeys((linear_classifier, linear_regressor, svm_regressor, zip_map, read_map), 1),
    **dict.fromkeys((distances, murmur), 1),
    **dict.fromkeys((svm_classifier, tree_classifier, tree_regressor, full_match, tokenize), 2),
}
