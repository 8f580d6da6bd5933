"""Bring a model from the hub into the cache, once."""

import json
import os
import shutil
import sys
from pathlib import Path

import filelock
import huggingface_hub
from huggingface_hub.errors import HfHubHTTPError, LocalEntryNotFoundError, RemoteEntryNotFoundError
from huggingface_hub.utils.tqdm import disable_progress_bars

from onceway._core.errors import Problem
from onceway._providers.local import convert

_NEEDED = ("config.json", "tokenizer.json", "tokenizer_config.json")
_WEIGHTS = "model.safetensors"


def ensure(repository: str, target: Path) -> None:
    """Make `target` if it is not there. It appears in one move, and only when it is whole."""
    target.parent.mkdir(parents=True, exist_ok=True)
    lock = filelock.FileLock(f"{target}.lock")
    try:
        lock.acquire(blocking=False)
    except filelock.Timeout:
        _say(f"Waiting for another onceway process, which is downloading {repository}.")
        lock.acquire()
    try:
        if not target.exists():
            _make(repository, target)
    finally:
        lock.release()


def _make(repository: str, target: Path) -> None:
    # An interruption leaves this folder, and the next run goes on from the files in it.
    staging = Path(f"{target}.partial")
    _say(f"Downloading {repository}. This happens once; the model is kept in {target.parent}.")
    _download(repository, staging)
    _say("Converting it to GGUF.")
    converted = staging / "model.gguf"
    convert.convert(staging, converted)
    with converted.open("r+b") as file:
        os.fsync(file.fileno())
    converted.replace(target)
    shutil.rmtree(staging, ignore_errors=True)


def _download(repository: str, folder: Path) -> None:
    def get(name: str) -> bool:
        try:
            huggingface_hub.hf_hub_download(repository, name, local_dir=folder)
        except (RemoteEntryNotFoundError, LocalEntryNotFoundError) as error:
            if _is_missing(error):
                return False
            raise
        return True

    def need(name: str) -> None:
        if not get(name):
            raise Problem(
                f"The hub has no {name} in {repository}. Check the name. "
                "For a GGUF file, download it and set `model` to its path."
            )

    try:
        with disable_progress_bars():
            for name in _NEEDED:
                need(name)
            get("chat_template.jinja")
        convert.check(folder)
        if not get(_WEIGHTS):
            need(index := f"{_WEIGHTS}.index.json")
            for shard in sorted(set(json.loads((folder / index).read_bytes())["weight_map"].values())):
                need(shard)
    except LocalEntryNotFoundError:
        raise Problem(
            f"{repository} is not in the cache, and the hub did not hand it over. "
            "Check the name and that this machine is online, or set `model` to a GGUF file."
        ) from None
    except HfHubHTTPError:
        raise Problem(
            f"The hub did not hand over {repository}. Check the name; a gated model also needs HF_TOKEN."
        ) from None


def _is_missing(error: Exception) -> bool:
    """A mirror's plain 404 lacks the header by which the client tells a missing file from an outage."""
    answer = error if isinstance(error, HfHubHTTPError) else error.__cause__
    return isinstance(answer, HfHubHTTPError) and answer.response.status_code == 404


def _say(text: str) -> None:
    print(text, file=sys.stderr, flush=True)
