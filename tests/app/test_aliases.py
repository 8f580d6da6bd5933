"""`[models]` as users write it."""

from pathlib import Path

import pytest

from onceway._app import config
from onceway._core.errors import Problem

PROVIDERS = """
[providers.work]
kind = "openai"
base_url = "http://127.0.0.1:1/v1"
[providers.old]
kind = "deepseek-api"
enabled = false
[providers.site]
kind = "deepseek-web"
"""


def models(text):
    return config.parse(text + PROVIDERS, {}, Path("config.toml")).models


@pytest.mark.parametrize(
    "text",
    [
        '[models.smart]\ntargets = ["work/a/b"]',
        '[models]\nsmart = { targets = [" work/a/b ", "work/a/b"] }',
        'models.smart.targets = ["old/x", "work/a/b"]\nmodels.gone.targets = ["old/x"]',
    ],
)
def test_a_name_has_the_targets_that_are_on(text):
    assert models(text) == {"smart": ("work/a/b",)}


@pytest.mark.parametrize(
    ("text", "named"),
    [
        ('[models.gpt-4.1]\ntargets = ["work/m"]', '[models."gpt-4.1"]'),
        ('[models.smart]\ntargets = "work/m"', "`models.smart.targets` must be a list"),
        ('[models.smart]\ntarget = ["work/m"]', "Did you mean `targets`?"),
        ('[models]\nsmart = "work/m"', "`models.smart` must be a table"),
        ("[models.smart]\ntargets = []", "at least one"),
        ('[models.smart]\ntargets = ["m"]', "must be `provider/id`"),
        ('[models."a*"]\ntargets = ["wrok/m"]', "The providers are: work, site, old"),
        ('[models.smart]\ntargets = ["work/m", "site/deepseek-chat"]', "only be a first target"),
    ],
)
def test_a_mistake_is_named(text, named):
    with pytest.raises(Problem) as problem:
        models(text)
    assert named in str(problem.value)
