"""Writes SmolLM2's safetensors weights as a quantised GGUF file. Importing this needs the `local` extra."""

import json
import math
from contextlib import closing
from pathlib import Path
from typing import Any

import gguf
import ml_dtypes  # noqa: F401  (teaches numpy bfloat16)
import numpy as np
from numpy.typing import NDArray
from safetensors import safe_open

_UNQUANTISED = gguf.GGMLQuantizationType.F32


def write_gguf(source: Path, target: Path, quantisation: str) -> None:
    config = _read(source / "config.json")
    with closing(gguf.GGUFWriter(target, "llama")) as writer:
        writer.add_file_type(gguf.LlamaFileType[f"MOSTLY_{quantisation}"])
        _add_shape(writer, config)
        _add_vocabulary(writer, _read(source / "tokenizer.json"), config)
        writer.add_chat_template(_read(source / "tokenizer_config.json")["chat_template"])
        _write_weights(writer, source / "model.safetensors", config, gguf.GGMLQuantizationType[quantisation])


def _read(path: Path) -> Any:
    return json.loads(path.read_bytes())


def _add_shape(writer: gguf.GGUFWriter, config: dict[str, Any]) -> None:
    writer.add_context_length(config["max_position_embeddings"])
    writer.add_embedding_length(config["hidden_size"])
    writer.add_feed_forward_length(config["intermediate_size"])
    writer.add_block_count(config["num_hidden_layers"])
    writer.add_head_count(config["num_attention_heads"])
    writer.add_head_count_kv(config["num_key_value_heads"])
    writer.add_layer_norm_rms_eps(config["rms_norm_eps"])
    writer.add_rope_freq_base(config["rope_theta"])


def _add_vocabulary(writer: gguf.GGUFWriter, tokenizer: dict[str, Any], config: dict[str, Any]) -> None:
    ids, merges = tokenizer["model"]["vocab"], tokenizer["model"]["merges"]
    tokens = sorted(ids, key=ids.get)
    special = {token["content"] for token in tokenizer["added_tokens"] if token["special"]}
    writer.add_tokenizer_model("gpt2")
    writer.add_tokenizer_pre("smollm")
    writer.add_token_list(tokens)
    writer.add_token_types(
        [gguf.TokenType.CONTROL if t in special else gguf.TokenType.NORMAL for t in tokens]
    )
    writer.add_token_merges([merge if isinstance(merge, str) else " ".join(merge) for merge in merges])
    writer.add_bos_token_id(config["bos_token_id"])
    writer.add_eos_token_id(config["eos_token_id"])
    writer.add_add_bos_token(False)


def _write_weights(
    writer: gguf.GGUFWriter, path: Path, config: dict[str, Any], kind: gguf.GGMLQuantizationType
) -> None:
    """Write the file, holding one tensor in memory at a time. Its header must first list them all."""
    names = gguf.get_tensor_name_map(gguf.MODEL_ARCH.LLAMA, config["num_hidden_layers"])
    head_size = config["hidden_size"] // config["num_attention_heads"]
    with safe_open(path, "numpy") as stored:
        shapes = {name: stored.get_slice(name).get_shape() for name in stored.offset_keys()}
        kinds = {name: kind if len(shape) > 1 else _UNQUANTISED for name, shape in shapes.items()}
        for name, shape in shapes.items():
            gguf_name = names[name.removesuffix(".weight")] + ".weight"
            size = math.prod(gguf.quant_shape_to_byte_shape(shape, kinds[name]))
            writer.add_tensor_info(gguf_name, shape, np.dtype(np.float32), size, raw_dtype=kinds[name])
        writer.write_header_to_file()
        writer.write_kv_data_to_file()
        writer.write_ti_data_to_file()
        for name in shapes:
            weights = stored.get_tensor(name)
            if name.endswith(("q_proj.weight", "k_proj.weight")):
                weights = _interleave_rotary_pairs(weights, head_size)
            writer.write_tensor_data(gguf.quantize(weights.astype(np.float32), kinds[name]))


def _interleave_rotary_pairs(weights: NDArray[Any], head_size: int) -> NDArray[Any]:
    """Reorder rows: Transformers rotates row i of a head with i + half, and llama.cpp neighbours."""
    order = np.arange(head_size).reshape(2, -1).T.ravel()
    return weights.reshape(-1, head_size, weights.shape[1])[:, order].reshape(weights.shape)
