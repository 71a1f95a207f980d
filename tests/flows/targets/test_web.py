"""Packages for the web, in node and in Chromium."""

import gzip
import json
import math
import os
import shutil
import sys
import tarfile
from contextlib import closing
from pathlib import Path

import numpy as np
import onnx
import onnxruntime
import pytest

from commands.support import report, run
from targets.browser import Page, serve

MIXED = """<ir_version: 8, opset_import: ["": 17, "ai.onnx.ml": 3]>
g (float[n, 2] x, int64[2] size, string[k] words)
  => (seq(map(string, float)) maps, float[a, b] big, string[k] same, seq(float[n, 2]) pair) {
    maps = ai.onnx.ml.ZipMap<classlabels_strings = ["é", "b"]>(x)
    big = ConstantOfShape<value = float[1] {7}>(size)
    same = Identity(words)
    pair = SequenceConstruct(x, x)
}"""


@pytest.fixture(scope="module")
def web(cc, example_model, tmp_path_factory):
    folder = tmp_path_factory.mktemp("web")
    onnx.save(onnx.parser.parse_model(MIXED), folder / "mixed.onnx")
    models = ["-m", example_model, "-m", folder / "mixed.onnx"]
    options = ["--archive", "npm", "--archive-name", "sketch-runtime", "--archive-version", "2.1.0"]
    result = report(
        cc("cc-build", *models, "--target", "wasm32", *options, "-o", folder / "package", "--json")
    )
    assert (result["verdict"], result["target"]) == ("pass", "wasm32")
    return folder / "package"


@pytest.fixture
def node(web, example_model):
    """Runs a script with the package's archive installed, and gives what it returns."""
    with tarfile.open(web / "dist/sketch-runtime-2.1.0.tgz") as archive:
        archive.extractall("node_modules")
    Path("node_modules/package").rename("node_modules/sketch-runtime")
    shutil.copy(example_model, "shapes.onnx")
    shutil.copy(web.parent / "mixed.onnx", "mixed.onnx")

    def evaluate(body):
        Path("app.mjs").write_text(
            'import * as ort from "sketch-runtime"; import fs from "node:fs";\n'
            "const failure = (promise) => promise.then(() => null, (error) => [error.code, error.message]);\n"
            f"console.log(JSON.stringify(await (async () => {{{body}}})()));"
        )
        return json.loads(run("node", "app.mjs").stdout)

    return evaluate


@pytest.fixture(scope="module")
def classifying(example_model):
    """A script that runs `session`, and what onnxruntime gives."""
    image = np.load(example_model.with_suffix(".npz"))["image"]
    tensor = f"new ort.Tensor('float32', {image.ravel().tolist()}, {list(image.shape)})"
    expected = onnxruntime.InferenceSession(example_model).run(None, {"image": image})[0].ravel()
    return f"[...(await session.run({{image: {tensor}}})).probabilities.data]", pytest.approx(
        expected, abs=1e-5
    )


@pytest.mark.parametrize(
    "model", ['"shapes.onnx"', 'fs.readFileSync("shapes.onnx")', 'new URL("shapes.onnx", import.meta.url)']
)
def test_node_gives_onnxruntimes_numbers(node, classifying, model):
    script, expected = classifying

    assert node(f"const session = await ort.InferenceSession.create({model}); return {script}") == expected


def test_other_values_survive_the_memorys_growth(node):
    result = node("""
        const session = await ort.InferenceSession.create("mixed.onnx");
        const feed = (side) => ({x: new ort.Tensor("float32", [1, 2, 3, 4], [2, 2]),
                                 size: new ort.Tensor("int64", [side, side]),
                                 words: new ort.Tensor(["ü\\0", ""])});
        const small = await session.run(feed(2)), large = await session.run(feed(5000), ["big", "same"]);
        return [small.maps.map(Object.fromEntries), [...small.big.data], small.pair.map((item) => item.dims),
                large.big.data.at(-1), large.same.data, Object.keys(large), session.inputMetadata[0].shape,
                await failure(session.run(feed(100000))), (await session.run(feed(1))).big.dims];""")

    assert result == [
        *(
            [{"é": 1, "b": 2}, {"é": 3, "b": 4}],
            [7] * 4,
            [[2, 2]] * 2,
            7,
            ["ü\0", ""],
            ["big", "same"],
            ["n", 2],
        ),
        *(result[-2], [1, 1]),
    ]
    assert "too large for a 32-bit system" in result[-2][1]


def test_errors_name_their_cause(node):
    onnx.save(
        onnx.parser.parse_model(
            '<ir_version: 8, opset_import: ["": 17]> g (float[1] x) => (float[1] y) { y = Cos(x) }'
        ),
        "cos.onnx",
    )

    errors = node("""
        const create = (...given) => failure(ort.InferenceSession.create(...given));
        const session = await ort.InferenceSession.create("shapes.onnx"), x = new ort.Tensor("int32", [1]);
        const errors = [await create("cos.onnx"), await create("absent.onnx"),
                        await create(Buffer.from("<html>")),
                        await create("shapes.onnx", {executionProviders: ["webgpu"]}),
                        await failure(session.run({})), await failure(session.run({x})),
                        await failure(session.run({image: x}))];
        await session.release();
        return [...errors, await failure(session.run({}))];""")

    causes = [
        "Cos",
        "absent.onnx",
        "HTML",
        "webgpu",
        "'image': it is missing",
        "'x' is not",
        "must be f32",
        "released",
    ]
    assert [code for code, _ in errors] == [5, 2, 3, 1, 1, 1, 1, 1]
    assert all(cause in message for cause, (_, message) in zip(causes, errors, strict=True)), errors


def test_external_weights(cc, node, classifying, example_model):
    Path("in").mkdir()
    onnx.save(
        onnx.load(example_model),
        "in/split.onnx",
        save_as_external_data=True,
        location="w.bin",
        size_threshold=0,
    )
    cc("cc-build", "-m", "in/split.onnx", "--target", "wasm32", "-o", "split")
    shutil.copy("split/js/whittle.wasm", "node_modules/sketch-runtime")
    script, expected = classifying
    create = 'ort.InferenceSession.create(fs.readFileSync("in/split.onnx"), {externalData: [%s]})'

    weights = json.dumps({"path": "./w.bin", "data": "in/w.bin"})
    assert node(f"const session = await {create % weights}; return {script}") == expected
    assert "externalData" in node(f"return failure({create % ''})")[1]


def test_the_types_suit_a_program_for_onnxruntime_web(node):
    Path("use.mts").write_text("""import * as ort from "sketch-runtime";
        ort.env.wasm.numThreads = 1;
        const session: ort.InferenceSession =
            await ort.InferenceSession.create("a.onnx", {graphOptimizationLevel: "all"});
        const results = await session.run({x: new ort.Tensor("float32", new Float32Array(4), [2, 2])});
        export const data = results[session.outputNames[0]].data as Float32Array;
        // @ts-expect-error
        new ort.Tensor("float33", data);""")

    run("tsc", "--noEmit", "--strict", "--target", "es2022", "--module", "node16", "use.mts")


def test_verification_sees_a_changed_script_and_follows_a_command(cc, web, example_model, classifying):
    program = f"""const ort = await import(process.argv[1]);
        const session = await ort.InferenceSession.create("{example_model}"); console.log({classifying[0]})"""
    cc("cc-verify", web, "--", "node", "--input-type=module", "-e", program, "{pkg}/js/whittle.mjs")
    cc("cc-verify", web, "-m", example_model, "--peer", sys.executable)
    script = shutil.copytree(web, "changed") + "/js/whittle.mjs"
    Path(script).write_text(
        Path(script).read_text().replace("new array(buffer)", "new array(buffer).reverse()")
    )

    assert "differs" in cc("cc-verify", "changed", "-m", example_model, status=1).stdout


def test_a_program_that_hides_a_refusal_or_runs_nothing_does_not_pass(cc, web):
    cosine = '<ir_version: 8, opset_import: ["": 17]> g (float[1] x) => (float[1] y) { y = Cos(x) }'
    onnx.save(onnx.parser.parse_model(cosine), "cos.onnx")
    hides = "import(process.argv[1]).then((ort) => ort.InferenceSession.create('cos.onnx')).catch(() => {})"
    reads = "fs.readFileSync(process.argv[1])"

    def verify(script, file, status):
        command = ["node", "-e", f"{script}; console.log(1)", f"{{pkg}}/js/{file}"]
        return cc("cc-verify", web, "--", *command, status=status).stdout

    assert "it needed 'Cos" in verify(hides, "whittle.mjs", 1)
    assert "made no session" in verify(reads, "whittle.wasm", 3)


@pytest.mark.parametrize(
    ("name", "kept", "status"),
    [("whittle.wasm", 0, 2), ("whittle.wasm", 50_000, 2), ("whittle.mjs", 9000, 1)],
)
def test_cc_size_does_not_pass_a_file_that_is_cut_short(cc, web, example_model, name, kept, status):
    Path("verdict.json").write_text(cc("cc-verify", web, "-m", example_model, "--json").stdout)
    os.truncate(shutil.copytree(web, "cut") + f"/js/{name}", kept)

    result = cc("cc-size", "cut", "--budget", "1MB", "--verification", "verdict.json", status=status)

    assert name in result.stdout + result.stderr


def test_cc_size_sees_into_the_module(cc, web):
    result = report(cc("cc-size", web, "--budget", "1MB", "--by", "symbol,section", "--json"))

    assert result["total"]["file"] == sum(
        (web / "js" / name).stat().st_size for name in ("whittle.wasm", "whittle.mjs")
    )
    assert sum(row["bytes"] for row in result["by"]["symbol"]) == result["total"]["file"]
    code = next(row["bytes"] for row in result["by"]["section"] if row["name"] == "CODE")
    assert sum(row["bytes"] for row in result["by"]["symbol"] if "whittle::" in row["name"]) > code / 2


def test_the_example_page_classifies_what_is_drawn(web, repo, build_dir):
    shutil.copytree(repo / "examples/web", "site", ignore=shutil.ignore_patterns("package"))
    shutil.copytree(web, "site/package")
    circle = [(140 + 90 * math.cos(step / 6), 140 + 90 * math.sin(step / 6)) for step in range(39)]
    answer = "document.querySelector('#answer')?.textContent"

    with serve("site") as url, closing(Page(url)) as page:
        for name, points in {
            "circle": circle,
            "triangle": [(140, 40), (235, 205), (45, 205), (140, 40)],
        }.items():
            page.wait_for(f"{answer} && {answer} != 'Loading…'")
            box = page.evaluate(
                "document.querySelector('button').click();"
                "return document.querySelector('canvas').getBoundingClientRect().toJSON()"
            )
            page.drag([(box["x"] + x, box["y"] + y) for x, y in points])
            page.wait_for(f"{answer} == '{name}'")
        page.screenshot(build_dir / "web-example.png")
        downloads = page.evaluate("return document.querySelector('#downloads').innerText")

    assert f"whittle.wasm\t{(web / 'js/whittle.wasm').stat().st_size:,}" in downloads


def run_in_page(package, model, script, isolated, in_worker):
    """Gives the script's result, and the number of workers that the package started."""
    shutil.copytree(package / "js", "site")
    shutil.copy(model, "site/model.onnx")
    Path("site/index.html").write_text("<p>")
    Path("site/job.mjs").write_text(f"""import * as ort from "./whittle.mjs";
        let workers = 0;
        const construct = (type, given) => (++workers, new type(...given));
        globalThis.Worker = new Proxy(Worker, {{construct}});
        ort.env.wasm.numThreads = 3;
        const session = await ort.InferenceSession.create("model.onnx");
        export const result = [{script}, workers];
        if (!globalThis.document) postMessage(result);""")
    worker = "new Promise((go) => (new Worker('job.mjs', {type: 'module'}).onmessage = ({data}) => go(data)))"
    with serve("site", isolated) as url, closing(Page(url)) as page:
        page.wait_for("document.querySelector('p')")
        return page.evaluate(f"return {worker}" if in_worker else "return (await import('./job.mjs')).result")


def test_it_works_in_a_worker(web, example_model, classifying):
    assert run_in_page(web, example_model, classifying[0], False, True) == [classifying[1], 0]


@pytest.mark.slow
@pytest.mark.parametrize(("isolated", "in_worker"), [(True, False), (True, True), (False, False)])
def test_threads_are_used_where_the_page_is_isolated(
    package_for, example_model, classifying, isolated, in_worker
):
    package = package_for(example_model, "--target", "wasm32-threads")

    assert run_in_page(package, example_model, classifying[0], isolated, in_worker) == [
        classifying[1],
        2 * isolated,
    ]


@pytest.mark.slow
def test_threads_change_no_bit(cc, package_for, model):
    path = model("minilm")
    package = package_for("minilm", "--target", "wasm32-threads")
    for threads in (1, 3):
        cc("cc-infer", "-m", path, "--package", package, "--threads", threads, "-r", threads)

    assert Path("1/minilm.onnx.npz").read_bytes() == Path("3/minilm.onnx.npz").read_bytes()


def test_minilms_download(cc, model):
    cc("cc-collect", "-o", "stats/run", "-m", model("minilm"))
    cc("cc-build", "stats", "--target", "wasm32", "-o", "minilm")

    assert (
        sum(
            len(gzip.compress(Path("minilm/js", name).read_bytes()))
            for name in ("whittle.wasm", "whittle.mjs")
        )
        <= 60_000
    )
