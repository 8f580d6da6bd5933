"""The fuzz targets, on their seeds and without atheris."""

import importlib
import random

import pytest

from fuzz import inputs


@pytest.mark.parametrize("name", inputs.TARGETS)
def test_every_seed_passes_and_every_parser_takes_one_to_its_end(name):
    target = importlib.import_module(f"fuzz.{name}")
    taken = [seed for seed in target.SEEDS if target.check(seed)]
    assert taken
    if name in inputs.BY_LINES:
        assert {inputs.parted(seed)[0] for seed in taken} == {inputs.parted(seed)[0] for seed in target.SEEDS}


@pytest.mark.parametrize("name", inputs.BY_LINES)
def test_changed_seeds_are_both_taken_and_refused(name):
    target, chance = importlib.import_module(f"fuzz.{name}"), random.Random(0)
    changed = [inputs.mutated(name, chance.choice(target.SEEDS), chance) for _ in range(60)]
    assert set(map(target.check, changed)) == {True, False}
