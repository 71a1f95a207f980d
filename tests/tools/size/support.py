"""Small programs with known parts."""

from pathlib import Path

from commands.support import report, run

STIR = (
    "#define ONCE *seed = *seed * 31 + 7;\n#define TEN(s) s s s s s s s s s s\n"
    "int stir(volatile int* seed) { TEN(TEN(ONCE ONCE ONCE ONCE)) return *seed; }\n"
)
MAIN = "int stir(volatile int*);\nint main(int n, char** v) { return stir(&n) + !v; }\n"


def write(**files):
    """write(main_c="...") writes main.c."""
    for name, text in files.items():
        Path(".".join(name.rsplit("_", 1))).write_text(text)


def shell(script):
    return run("sh", "-ec", script).stdout


def rows(cc, by, *arguments):
    table = report(cc("cc-size", *arguments, "--by", by, "--json", status=None))["by"][by]
    return {row["name"]: row["bytes"] for row in table}


def symbol_size(file, name):
    (line,) = (line for line in run("readelf", "-sW", file).stdout.splitlines() if line.endswith(f" {name}"))
    return int(line.split()[2], 0)


def program(path, table=100, zeros=8, compiler="gcc", source="app.c"):
    Path(path).parent.mkdir(parents=True, exist_ok=True)
    Path(source).parent.mkdir(parents=True, exist_ok=True)
    Path(source).write_text(
        f"const char table[{table}] = {{1}}; char zeros[{zeros}];\n"
        "int main(int n, char** v) { return table[n] + zeros[n] + !v; }\n"
    )
    run(compiler, "-O1", "-g", Path(source).absolute(), "-o", path)
    return Path(path)


def git(*arguments, **options):
    identity = ("-c", "user.name=Test", "-c", "user.email=test@localhost", "-c", "init.defaultBranch=main")
    return run("git", *identity, *arguments, **options).stdout.strip()


def commit(message, **options):
    git("add", "--all", **options)
    git("commit", "--allow-empty", "--message", message, **options)
    return git("rev-parse", "HEAD", **options)
