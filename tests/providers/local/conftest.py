"""A Llama model of a few kilobytes with random weights, which the real converter and runtime take."""

import hashlib
import json
import struct

import numpy as np
import pytest
from aiohttp import web
from gguf.vocab import bytes_to_unicode

from onceway._providers.local.convert import convert

SPECIALS = ["<|start|>", "<|im_end|>"]
TEMPLATE = (
    "{% for m in messages %}<|start|>{{ m.role }}\n{{ m.content }}<|im_end|>{% endfor %}<|start|>assistant\n"
)
WIDTH, WORDS = 64, 259
SHAPES = {
    "model.embed_tokens": (WORDS, WIDTH),
    "model.norm": (WIDTH,),
    "lm_head": (WORDS, WIDTH),
    **{f"model.layers.0.{name}_layernorm": (WIDTH,) for name in ("input", "post_attention")},
    **{f"model.layers.0.self_attn.{name}_proj": (WIDTH, WIDTH) for name in "qkvo"},
    **{f"model.layers.0.mlp.{name}_proj": (WIDTH, WIDTH) for name in ("gate", "up", "down")},
}


def _weights():
    random, index, data = np.random.default_rng(1), {}, b""
    for name, shape in SHAPES.items():
        tensor = random.normal(size=shape).astype("<f4")
        if name == "lm_head":  # with no pull towards these, the model writes ASCII and never ends by itself
            tensor[128:] = 0
        span = [len(data), len(data) + tensor.nbytes]
        index[f"{name}.weight"] = {"dtype": "F32", "shape": shape, "data_offsets": span}
        data += tensor.tobytes()
    head = json.dumps(index).encode()
    return struct.pack("<Q", len(head)) + head + data


def _files():
    vocabulary = {letter: byte for byte, letter in bytes_to_unicode().items()} | {"ĀĀ": 256}
    documents = {
        "config.json": {
            "model_type": "llama",
            "vocab_size": WORDS,
            "hidden_size": WIDTH,
            "intermediate_size": WIDTH,
            "num_hidden_layers": 1,
            "num_attention_heads": 2,
            "max_position_embeddings": 8192,
            "rms_norm_eps": 1e-5,
        },
        "tokenizer.json": {
            "pre_tokenizer": {"type": "ByteLevel"},
            "added_tokens": [
                {"id": 257 + n, "content": text, "special": True} for n, text in enumerate(SPECIALS)
            ],
            "model": {"type": "BPE", "vocab": vocabulary, "merges": ["Ā Ā"]},
        },
        "tokenizer_config.json": {
            "chat_template": TEMPLATE,
            "bos_token": SPECIALS[0],
            "eos_token": SPECIALS[1],
        },
    }
    return {name: json.dumps(value).encode() for name, value in documents.items()} | {
        "model.safetensors": _weights()
    }


@pytest.fixture(scope="session")
def tiny(tmp_path_factory):
    """Its GGUF file."""
    folder = tmp_path_factory.mktemp("tiny")
    for name, data in _files().items():
        (folder / name).write_bytes(data)
    convert(folder, folder / "tiny.gguf")
    return folder / "tiny.gguf"


class Hub:
    """Serves `files` as the repository `maker/tiny`. A file in `holds` waits for that event."""

    def __init__(self):
        self.files, self.holds, self.downloads = _files(), {}, []

    async def serve(self, request):
        name = request.match_info["name"]
        if name not in self.files:
            return web.Response(status=404)
        if request.method == "GET":
            self.downloads.append(name)
            if name in self.holds:
                await self.holds[name].wait()
        tag = hashlib.sha256(self.files[name]).hexdigest()
        return web.Response(body=self.files[name], headers={"ETag": f'"{tag}"', "X-Repo-Commit": "a" * 40})


@pytest.fixture
async def hub(tmp_path):
    hub, app = Hub(), web.Application()
    app.router.add_get("/maker/tiny/resolve/{revision}/{name}", hub.serve)
    runner = web.AppRunner(app, handler_cancellation=True, shutdown_timeout=0.01)
    await runner.setup()
    await web.TCPSite(runner, "127.0.0.1", 0).start()
    hub.cache = tmp_path / "cache"
    hub.env = {
        "HF_ENDPOINT": f"http://127.0.0.1:{runner.addresses[0][1]}",
        "HF_HOME": str(tmp_path / "hf"),
        "ONCEWAY_CACHE": str(hub.cache),
    }
    yield hub
    await runner.cleanup()
