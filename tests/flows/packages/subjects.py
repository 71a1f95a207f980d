"""The models that go through the whole flow. To add one, name it here and in scripts/model_recipes."""

from dataclasses import dataclass

import pytest

from model_recipes.catalog import CATALOG


@dataclass(frozen=True)
class Subject:
    name: str
    isa: str | None = None  # None for the default, which runs on every CPU
    budget: int | None = None  # bytes of the stripped shared library
    slow: bool = False

    @property
    def options(self):
        return ("--isa", self.isa) if self.isa else ()


MINILM = Subject("minilm", "avx2", budget=160_000)
RESNET = Subject("light_resnet50", "avx2", budget=128_000)
SUBJECTS = [
    Subject("light_squeezenet"),
    Subject("light_shufflenet"),
    RESNET,
    MINILM,
    Subject("minilm", slow=True),
    Subject("resnet50", "avx2", budget=128_000),
    Subject("mobilenetv2"),
]


def parameters(subjects):
    return [
        pytest.param(
            subject,
            id="-".join(filter(None, (subject.name, subject.isa))),
            marks=[pytest.mark.slow] if subject.slow or CATALOG[subject.name].needs_torch else [],
        )
        for subject in subjects
    ]
