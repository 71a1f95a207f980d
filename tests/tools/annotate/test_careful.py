"""The policy careful cuts by measured bytes, and asks more of code that new inputs are likely to reach."""

import pytest

from commands.support import report, run


def function(name, size):
    """All are alike in syntax, so only measuring tells them apart."""
    return f"""static const char {name}_text[{size}] = "{name}";
        int {name}(void) {{ return puts({name}_text) < 0; }}
        """


SIZES = {"tiny": 50, "feature": 2000, "report_error": 9000, "third": 2000, "huge_case": 9000}
SOURCE = (
    "#include <stdio.h>\n"
    + "".join(function(name, size) for name, size in SIZES.items())
    + """int main(int argc, char** argv) {
      for (const char* letter = argv[1]; *letter; ++letter) switch (*letter) {
        case '1': puts("one"); break;
        case '2': puts("two"); break;
        case '3': third(); break;
        case '4': huge_case(); break;
      }
      return argc < 3 ? 0 : argv[2][0] == 't' ? tiny() : argv[2][0] == 'f' ? feature() : report_error();
    }"""
)


@pytest.fixture(scope="module")
def built(cc, tmp_path_factory):
    folder = tmp_path_factory.mktemp("careful")
    (folder / "source").mkdir()
    (folder / "source/a.c").write_text(SOURCE)
    (folder / "source/CMakeLists.txt").write_text(
        "cmake_minimum_required(VERSION 3.22)\nproject(P C)\nadd_executable(a a.c)\n"
    )
    build = ("cc-build", "--source", "source", "--policy", "careful", "-o", "pkg", "--json")
    return folder / "pkg/bin/a", report(cc(*build, "--", "a", "12", cwd=folder))


@pytest.mark.parametrize(
    ("arguments", "stops"), [("0 t", False), ("0 f", True), ("0 e", False), ("3", False), ("4", True)]
)
def test_a_cut_has_to_pay_for_its_risk(built, arguments, stops):
    assert run(built[0], *arguments.split(), status=None).returncode == (-6 if stops else 0)


def test_the_report_says_what_each_step_saved_and_each_rule_kept(built):
    sizes = built[1]["savings"]["files"]["bin/a"]
    kept = built[1]["cuts"]["kept_bytes"]

    assert sizes["full"] >= sizes["provable"] > sizes["gated"] == built[0].stat().st_size
    assert kept["error paths"] > 9000 > kept["likely cases"] > 2000 > kept["too small to pay"] > 0
