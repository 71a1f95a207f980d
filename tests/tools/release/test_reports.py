import html
import re
import shutil
from pathlib import Path
from xml.etree import ElementTree

import pytest

from commands.support import run

NAME = '<img src=x onerror=document.title=1>|*b* [a](b) & "q" ``` ]]>.onnx'
ZOOM = """<script>
  addEventListener("load", () => {
    const tiles = () => [...document.querySelectorAll("#map > *")];
    const names = () => tiles().map(tile => tile.title).join("\\n");
    const before = names();
    const area = tiles().reduce((sum, tile) => sum + tile.offsetWidth * tile.offsetHeight, 0);
    const map = document.getElementById("map");
    const filled = area / (map.clientWidth * map.clientHeight);
    for (const folder of ["ops", "nn"]) tiles().find(tile => tile.title.startsWith(folder)).click();
    const shows = [before, names()].map(text => text.includes("conv.cpp"));
    document.body.dataset.result = [document.images.length, filled.toFixed(1), shows];
  });
</script>"""


@pytest.fixture(scope="module")
def reports(cc, package, new_model, tmp_path_factory):
    """Of a gate that fails because of a model with a hostile name."""
    folder = tmp_path_factory.mktemp("reports")
    cc("cc-size", package, "--baseline", "size.json", "--update-baseline", cwd=folder)
    built = cc(
        "cc-build", package, "-m", shutil.copy(new_model, folder / NAME), "-o", "pkg", "--json", cwd=folder
    )
    (folder / "build.json").write_text(built.stdout)
    files = ("--markdown", "size.md", "--junit", "size.xml", "--html", "size.html")
    cc(
        "cc-size",
        "pkg",
        "--baseline",
        "size.json",
        "--verification",
        "build.json",
        *files,
        cwd=folder,
        status=1,
    )
    return folder


def test_junit_has_the_failure_and_the_verification(reports):
    cases = list(ElementTree.parse(reports / "size.xml").iter("testcase"))

    (failed,) = (case for case in cases if case.find("failure") is not None)
    assert failed.get("name") == "growth"
    assert f"needed by {NAME}" in failed.find("failure").text
    assert any(case.get("name").startswith(NAME) for case in cases)


def test_markdown_keeps_names_plain(reports):
    rendered = run("cmark-gfm", "--unsafe", "--extension", "table", reports / "size.md").stdout

    assert f"<code>{NAME}</code></td>" in html.unescape(rendered)
    assert not re.search("<(img|em|a)\\b", rendered)


def test_the_page_stands_alone_zooms_and_keeps_names_plain(reports):
    page = (reports / "size.html").read_text()
    Path("page.html").write_text(re.sub("<meta http-equiv[^>]*>", "", page) + ZOOM)

    shown, driven = (
        run(
            "chromium",
            "--headless",
            "--no-sandbox",
            "--user-data-dir=profile",
            "--dump-dom",
            file.absolute().as_uri(),
        ).stdout
        for file in (reports / "size.html", Path("page.html"))
    )

    assert not re.search(r"https?://", page)
    assert NAME in html.unescape(re.sub("(?s)<script.*?</script>", "", shown))
    assert 'data-result="0,1.0,false,true"' in driven
