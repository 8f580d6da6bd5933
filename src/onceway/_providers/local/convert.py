"""Turn a Granite or Llama model, as the hub holds it, into a Q8_0 GGUF file."""

import json
from collections.abc import Iterator
from pathlib import Path
from typing import Any

import gguf
import numpy as np
from gguf.utility import LocalTensor, SafetensorsLocal
from numpy.typing import NDArray

from onceway._core.errors import Problem

Config = dict[str, Any]
Tensor = NDArray[np.float32]

_ARCHITECTURES = {
    "llama": gguf.MODEL_ARCH.LLAMA,
    "granite": gguf.MODEL_ARCH.GRANITE,
    "granitemoehybrid": gguf.MODEL_ARCH.GRANITE,  # when it has neither experts nor Mamba layers
}
_TYPES = {
    "BF16": gguf.GGMLQuantizationType.BF16,
    "F16": gguf.GGMLQuantizationType.F16,
    "F32": gguf.GGMLQuantizationType.F32,
}
_Q8 = gguf.GGMLQuantizationType.Q8_0
_Q8_BLOCK = 32
_CL100K = (
    r"(?i:'s|'t|'re|'ve|'m|'ll|'d)|[^\r\n\p{L}\p{N}]?\p{L}+|\p{N}{1,3}"
    r"| ?[^\s\p{L}\p{N}]+[\r\n]*|\s*[\r\n]+|\s+(?!\S)|\s+"
)
# The runtime knows a pre-tokenizer by name: (its steps, whether whole words skip the merges) -> name.
_PRE_TOKENIZERS: dict[tuple[tuple[str, ...], bool], str] = {
    (("ByteLevel",), False): "gpt-2",
    (("Digits", "ByteLevel"), False): "smollm",
    ((_CL100K, "ByteLevel"), False): "dbrx",
    ((_CL100K, "ByteLevel"), True): "llama-bpe",
}


def check(folder: Path) -> None:
    """Raise Problem unless the model can be converted. This needs none of its weights."""
    _architecture(_json(folder / "config.json"))
    _pre_tokenizer(_json(folder / "tokenizer.json"))


def convert(folder: Path, target: Path) -> None:
    config = _json(folder / "config.json")
    architecture = _architecture(config)
    writer = gguf.GGUFWriter(target, gguf.MODEL_ARCH_NAMES[architecture])
    _add_shape(writer, config)
    if architecture is gguf.MODEL_ARCH.GRANITE:
        _add_multipliers(writer, config)
    _add_vocabulary(writer, folder, config["vocab_size"])
    names = gguf.get_tensor_name_map(architecture, config["num_hidden_layers"])
    for name, tensor in _tensors(folder, config):
        if (known := names.get_name(name, try_suffixes=(".weight", ".bias"))) is None:
            raise _unsupported(f"the tensor {name}")
        if tensor.ndim == 2 and tensor.shape[1] % _Q8_BLOCK == 0:
            writer.add_tensor(known, gguf.quantize(tensor, _Q8), raw_dtype=_Q8)
        else:
            writer.add_tensor(known, tensor)
    writer.write_header_to_file()
    writer.write_kv_data_to_file()
    writer.write_tensors_to_file()
    writer.close()


def _architecture(config: Config) -> gguf.MODEL_ARCH:
    if (kind := config.get("model_type")) not in _ARCHITECTURES:
        raise _unsupported(f"the architecture {kind}")
    if config.get("num_local_experts") or "mamba" in (config.get("layer_types") or ()):
        raise _unsupported("experts or Mamba layers")
    if _rope(config).get("rope_type") != "default" or config.get("position_embedding_type") == "nope":
        raise _unsupported("positions other than plain RoPE")
    return _ARCHITECTURES[kind]


def _rope(config: Config) -> Config:
    plain = {"rope_type": "default", "rope_theta": config.get("rope_theta", 10_000)}
    return config.get("rope_scaling") or config.get("rope_parameters") or plain


def _add_shape(writer: gguf.GGUFWriter, config: Config) -> None:
    heads = config["num_attention_heads"]
    head_size = config.get("head_dim") or config["hidden_size"] // heads
    writer.add_file_type(gguf.LlamaFileType.MOSTLY_Q8_0)
    writer.add_quantization_version(gguf.GGML_QUANT_VERSION)
    writer.add_vocab_size(config["vocab_size"])
    writer.add_context_length(config["max_position_embeddings"])
    writer.add_block_count(config["num_hidden_layers"])
    writer.add_embedding_length(config["hidden_size"])
    writer.add_feed_forward_length(config.get("shared_intermediate_size") or config["intermediate_size"])
    writer.add_head_count(heads)
    writer.add_head_count_kv(config.get("num_key_value_heads") or heads)
    writer.add_key_length(head_size)
    writer.add_value_length(head_size)
    writer.add_rope_dimension_count(head_size)
    writer.add_rope_freq_base(_rope(config)["rope_theta"])
    writer.add_layer_norm_rms_eps(config["rms_norm_eps"])


def _add_multipliers(writer: gguf.GGUFWriter, config: Config) -> None:
    writer.add_attention_scale(config["attention_multiplier"])
    writer.add_embedding_scale(config["embedding_multiplier"])
    writer.add_residual_scale(config["residual_multiplier"])
    writer.add_logit_scale(config["logits_scaling"])


def _add_vocabulary(writer: gguf.GGUFWriter, folder: Path, size: int) -> None:
    tokenizer = _json(folder / "tokenizer.json")
    tokens = [f"[PAD{index}]" for index in range(size)]
    types = [gguf.TokenType.UNUSED] * size
    for token, index in tokenizer["model"]["vocab"].items():
        tokens[index], types[index] = token, gguf.TokenType.NORMAL
    for added in tokenizer["added_tokens"]:
        tokens[added["id"]] = added["content"]
        types[added["id"]] = gguf.TokenType.CONTROL if added["special"] else gguf.TokenType.USER_DEFINED
    writer.add_tokenizer_model("gpt2")
    writer.add_tokenizer_pre(_pre_tokenizer(tokenizer))
    writer.add_token_list(tokens)
    writer.add_token_types(types)
    gguf.SpecialVocab(folder, load_merges=True, n_vocab=size).add_to_gguf(writer, quiet=True)


def _pre_tokenizer(tokenizer: Config) -> str:
    whole = tokenizer.get("pre_tokenizer") or {}
    steps = tuple(
        step.get("pattern", {}).get("Regex") or step.get("type", "")
        for step in whole.get("pretokenizers", [whole])
    )
    name = _PRE_TOKENIZERS.get((steps, bool(tokenizer["model"].get("ignore_merges"))))
    if name is None or tokenizer["model"].get("type") != "BPE":
        raise _unsupported("a tokenizer other than the usual byte-level ones")
    return name


def _tensors(folder: Path, config: Config) -> Iterator[tuple[str, Tensor]]:
    for shard in sorted(folder.glob("model*.safetensors")):
        with SafetensorsLocal(shard) as stored:
            for name, entry in stored.items():
                yield from _in_runtime_layout(name, _floats(entry), config)


def _floats(entry: LocalTensor) -> Tensor:
    if entry.dtype not in _TYPES:
        raise _unsupported(f"weights of type {entry.dtype}")
    rows = np.asarray(entry.mmap_bytes()).reshape(*entry.shape[:-1], -1)
    return gguf.dequantize(rows, _TYPES[entry.dtype])


def _in_runtime_layout(name: str, tensor: Tensor, config: Config) -> Iterator[tuple[str, Tensor]]:
    heads = config["num_attention_heads"]
    if ".q_proj." in name:
        yield name, _interleaved(tensor, heads)
    elif ".k_proj." in name:
        yield name, _interleaved(tensor, config.get("num_key_value_heads") or heads)
    elif "shared_mlp.input_linear" in name:
        for part, half in zip(("gate", "up"), np.split(tensor, 2), strict=True):
            yield name.replace("shared_mlp.input_linear", f"mlp.{part}_proj"), half
    elif not name.endswith("rotary_emb.inv_freq"):  # which the runtime works out for itself
        yield name.replace("shared_mlp.output_linear", "mlp.down_proj"), tensor


def _interleaved(tensor: Tensor, heads: int) -> Tensor:
    """The hub's layout rotates a head's first half against its second; the runtime rotates neighbours."""
    return tensor.reshape(heads, 2, -1, *tensor.shape[1:]).swapaxes(1, 2).reshape(tensor.shape)


def _json(path: Path) -> Any:
    return json.loads(path.read_bytes())


def _unsupported(what: str) -> Problem:
    return Problem(
        f"This model has {what}, and onceway converts only dense Granite and Llama models. "
        "Download a GGUF file of it, and set `model` to that file's path."
    )
