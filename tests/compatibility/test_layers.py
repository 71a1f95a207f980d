import re

import pytest


@pytest.mark.parametrize("root", ["runtime", "tools"])
def test_a_folder_includes_only_those_below_it_on_the_architecture_page(repo, root):
    table = (repo / "docs/architecture.md").read_text().partition(f"Inside `{root}/`")[2].split("\n\n")[1]
    order = [name for row in table.splitlines()[2:] for name in re.findall(r"`(\w+)/`", row.split("|")[1])]
    folders = {file.relative_to(repo / root).parts[0] for file in (repo / root).glob("*/**/*.[ch]*pp")}

    upward = [
        (file.name, used)
        for folder in folders
        for file in (repo / root / folder).rglob("*.[ch]pp")
        for used in re.findall(r'#include "(\w+)/', file.read_text())
        if used in order and order.index(used) < order.index(folder)
    ]

    assert folders == set(order)
    assert upward == []
