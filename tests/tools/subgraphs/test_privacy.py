"""Secrets are planted in models and inputs, and searched for in every byte of the suite."""

from pathlib import Path

import numpy as np
import onnx
import pytest
from onnx import helper, numpy_helper, parser

from commands.support import report
from subgraphs.support import cases, check_with_onnx_and_onnxruntime
from toolchain.support import contents

SUITE = Path("suite")
INTEGERS = np.array([731942857, 731948263, 864209753, 918273645])
FLOATS = np.array([0.7315927, 0.2846153, 1.6180437, 765432.0], "f4")


@pytest.fixture(autouse=True)
def in_own_folder(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)


def parse(text, **weights):
    model = parser.parse_model(f'<ir_version: 10, opset_import: ["": 20, "ai.onnx.ml": 5]> {text}')
    model.graph.initializer.extend(
        numpy_helper.from_array(np.asarray(array), key) for key, array in weights.items()
    )
    return model


def varint(number):
    return onnx.AttributeProto(i=int(number)).SerializeToString()[1:]


def secrets_in(folder):
    everything = b"".join(contents(folder).values()) + str(list(folder.rglob("*"))).encode()
    forms = [b"planted", *(number.tobytes() for number in (*INTEGERS, *FLOATS))]
    forms += [form for number in INTEGERS for form in (varint(number), str(number).encode())]
    forms += [f"{number:.9f}"[:7].encode() for number in FLOATS]
    return [form for form in forms if form in everything]


def cut(cc, model, *options, suite=SUITE):
    """Every operator must still get a case."""
    onnx.save(model, "m.onnx")
    result = report(cc("cc-subgraphs", "-m", "m.onnx", "-o", suite, "--json", *options))
    assert result["models"][0]["skipped"] == []
    found = {op for meta in cases(suite, "operator").values() for op in meta["operators"]}
    assert found >= {node.op_type for node in model.graph.node}


def text_model():
    return parse(
        f"""g (string[4] s, int64[6] n) => (int64[4] a, string[6] b, float[3] c, string[?] d, bool[4] e) {{
        a = ai.onnx.ml.LabelEncoder<keys_strings = ["planted-a", "planted-b"],
            values_int64s = {INTEGERS[:2].tolist()}, default_int64 = {INTEGERS[2]}>(s)
        b = ai.onnx.ml.LabelEncoder<keys_int64s = {INTEGERS[:2].tolist()},
            values_strings = ["planted-c", "planted-d"], default_string = "planted-e">(n)
        c = TfIdfVectorizer<mode = "TFIDF", min_gram_length = 1, max_gram_length = 2, max_skip_count = 0,
            ngram_counts = [0, 2], ngram_indexes = [0, 1, 2], weights = {FLOATS[:3].tolist()},
            pool_strings = ["planted-f", "planted-g", "planted-f", "planted-g"]>(s)
        joined = StringConcat(s, words)
        d = StringNormalizer<stopwords = ["planted-h"], is_case_sensitive = 1, locale = "C">(joined)
        e = Equal(joined, word) }}""",
        words=np.array(["planted-i"] * 4, object),
        word=np.array("planted-j", object),
    )


def number_model():
    return parse(
        """g (int64[3] ids, float[4] x) => (bool[3] a, int64[3] b, float[4] c, float[2] d, float[4] e) {
        few = Mod(ids, four) \n rows = Gather(table, few) \n a = Equal(rows, key) \n b = Div(rows, divisors)
        clipped = Clip(x, low, high) \n c = Mul(clipped, scale)
        d = GatherND(x, places) \n e = ScatterND(x, places, pair) }""",
        table=INTEGERS,
        four=4,
        key=INTEGERS[2],
        divisors=np.array([-1, 1, 2]),
        low=FLOATS[1],
        high=FLOATS[0],
        scale=FLOATS[3],
        places=[[3], [1]],
        pair=FLOATS[1:3],
    )


def tree_model():
    model = parse(
        f"""g (float[5,2] x) => (float[5,1] y, float[5,2] z) {{
        y = ai.onnx.ml.TreeEnsemble<n_targets = 1, tree_roots = [0], nodes_featureids = [0, 1],
            nodes_truenodeids = [1, 0], nodes_trueleafs = [0, 1], nodes_falsenodeids = [2, 1],
            nodes_falseleafs = [1, 1], leaf_targetids = [0, 0, 0]>(x)
        z = ai.onnx.ml.Binarizer<threshold = {FLOATS[0]!s}>(x) }}"""
    )
    tensors = {
        "nodes_modes": np.array([0, 6], "u1"),
        "nodes_splits": FLOATS[:2],
        "leaf_weights": FLOATS[:3],
        "membership_values": np.array([7, FLOATS[3], np.nan], "f4"),
    }
    for name, array in tensors.items():
        model.graph.node[0].attribute.append(helper.make_attribute(name, numpy_helper.from_array(array)))
    return model


def described_model():
    model = parse(
        f"""planted (float[planted_n] planted_x, bool go) => (float[planted_n] y, int64[?] z) {{
        y = If(go) <then_branch = planted_p () => (float[planted_n] planted) {{ planted = Sin(planted_x) }},
                    else_branch = planted_q () => (float[planted_n] v) {{ v = Cos(planted_x) }}>
        size = Shape(planted_x) \n z = ConstantOfShape<value = int64[1] {{{INTEGERS[0]}}}>(size) }}"""
    )
    branch = model.graph.node[0].attribute[0]
    branch.g.output[0].type.denotation = model.producer_name = model.graph.node[0].name = "planted"
    for part in (model, model.graph, model.graph.node[0], branch, branch.g):
        part.doc_string = "planted"
    model.metadata_props.add(key="planted", value="planted")
    return model


@pytest.mark.parametrize("make", [text_model, number_model, tree_model, described_model])
def test_nothing_that_was_learned_or_written_is_in_the_suite_unless_it_is_kept(cc, make):
    cut(cc, make())
    cut(cc, make(), "--keep-weights", suite=Path("kept"))

    assert secrets_in(SUITE) == []
    assert secrets_in(Path("kept")) != []
    check_with_onnx_and_onnxruntime(SUITE)


def test_operators_that_need_valid_indices_and_sizes_still_get_cases(cc):
    model = parse(
        """g (float[1,2,4,4] x) => (float[1,2,4,4] a, float[1,2,4,4] b, float[?,?,?,?] c, float[3,20] d) {
        pooled, at = MaxPool<kernel_shape = [2, 2], strides = [2, 2]>(x)
        a = MaxUnpool<kernel_shape = [2, 2], strides = [2, 2]>(pooled, at)
        best, order = TopK(x, k) \n b = ScatterElements<axis = -1>(x, order, best)
        padded = Pad(x, pads, fill) \n large = Resize(padded, , scales) \n c = Compress<axis = 1>(large, mask)
        hot = OneHot(labels, depth, pair) \n flat = Reshape(x, length) \n row = Slice(flat, first, last)
        d = Mul(hot, row) }""",
        k=[3],
        pads=[0, 0, 1, 2, 0, 0, 3, 1],
        fill=FLOATS[0],
        scales=np.array([1, 1, 1.5, 2], "f4"),
        mask=[False, True],
        labels=[3, 19, 7],
        depth=20,
        pair=FLOATS[:2],
        length=[32],
        first=[12],
        last=[2**63 - 1],
    )

    cut(cc, model)

    assert secrets_in(SUITE) == []
    check_with_onnx_and_onnxruntime(SUITE)


def test_made_up_keys_are_found_by_made_up_inputs(cc):
    cut(cc, text_model())

    (case,) = SUITE.glob("*/operator/TfIdfVectorizer-*")
    assert numpy_helper.to_array(onnx.load_tensor(case / "test_data_set_0/output_0.pb")).all()


@pytest.mark.parametrize("options", [[], ["--keep-weights"]])
def test_a_suite_depends_on_the_shapes_of_the_inputs_and_not_on_their_values(cc, options):
    model = parse(
        """g (int64[n] ids, float[1] x, string[m] s) => (int64[n] a, float[1] b, string[m] c) {
        a = Abs(ids) \n b = Relu(x) \n c = StringConcat(s, s) }"""
    )
    np.savez("one.npz", ids=INTEGERS, x=FLOATS[:1], s=["planted", "planted too"])
    np.savez("two.npz", ids=np.arange(4), x=np.zeros(1, "f4"), s=["a", "b"])

    for name in ("one", "two"):
        cut(cc, model, "-i", f"{name}.npz", *options, suite=Path(name))

    assert secrets_in(Path("one")) == []
    assert contents(Path("one")) == contents(Path("two"))
    assert [4] in [meta["inputs"][0]["min_shape"] for meta in cases(Path("one")).values()]


def test_inputs_that_the_model_cannot_do_without_stay_only_as_shapes(cc):
    model = parse(
        """g (float[143] x, int64[2] size, int64[1] key) => (float[?,?] y, float[1] z) {
        r = Reshape(x, size) \n y = Relu(r) \n row = Sub(key, offset) \n z = Gather(x, row) }""",
        offset=INTEGERS[:1],
    )
    np.savez("in.npz", x=np.resize(FLOATS, 143), size=[11, 13], key=INTEGERS[:1])

    cut(cc, model, "-i", "in.npz")

    assert secrets_in(SUITE) == []
    check_with_onnx_and_onnxruntime(SUITE)


def test_models_lose_their_folders(cc):
    for folder, op in (("planted-a", "Sin"), ("planted-b", "Cos")):
        Path("models", folder).mkdir(parents=True)
        onnx.save(parse(f"g (float[4] x) => (float[4] y) {{ y = {op}(x) }}"), f"models/{folder}/m.onnx")

    cc("cc-subgraphs", "-m", "models", "-o", SUITE)

    assert (len(cases(SUITE)), secrets_in(SUITE)) == (2, [])
