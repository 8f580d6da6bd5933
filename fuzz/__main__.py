"""Run one target under atheris: python -m fuzz TARGET FOLDER [LIBFUZZER OPTIONS]. See `scripts/fuzz`.

Each target is the module of its name. To keep a finding as a test, put it in `fuzz/seeds/TARGET/`, less its
first line. That line names the parser, and becomes the file's name up to the first dot. `decoder` and
`models` have no such line and make their own seeds. The tests run every target on its seeds, without atheris.
"""

import importlib
import random
import sys
from pathlib import Path

import atheris

from fuzz import inputs


def main(program, name, folder, *options):
    with atheris.instrument_imports(include=["onceway"]):
        target = importlib.import_module(f"fuzz.{name}")
    Path(folder).mkdir(parents=True, exist_ok=True)
    for index, seed in enumerate(target.SEEDS):
        Path(folder, f"seed-{index}").write_bytes(seed)

    def mutate(data, longest, seed):
        changed = inputs.mutated(name, data, random.Random(seed))
        return changed if len(changed) <= longest else data

    if name not in inputs.BY_LINES:
        atheris.Setup([program, folder, "-max_len=1500", *options], target.check)
    else:
        atheris.Setup([program, folder, "-max_len=16000", *options], target.check, custom_mutator=mutate)
    atheris.Fuzz()


if __name__ == "__main__":
    main(*sys.argv)
