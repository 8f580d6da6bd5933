"""The fuzz targets, on their seeds and without atheris."""

import importlib
import random

import pytest

from fuzz import inputs


@pytest.mark.parametrize("name", inputs.TARGETS)
def test_a_target_gets_to_the_end_of_every_seed(name):
    target = importlib.import_module(f"fuzz.{name}")
    assert target.SEEDS
    assert [seed for seed in target.SEEDS if not target.check(seed)] == []


@pytest.mark.parametrize("name", inputs.TARGETS[1:])
def test_changed_seeds_are_both_taken_and_refused(name):
    target, chance = importlib.import_module(f"fuzz.{name}"), random.Random(0)
    changed = [inputs.mutated(name, chance.choice(target.SEEDS), chance) for _ in range(60)]
    assert set(map(target.check, changed)) == {True, False}
