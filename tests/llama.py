"""Runs llama.cpp's own server with a very small model, for the tests marked `llama`.

They need the `llama` extra, and KEEPAT_TEST_LLAMA set to the llama-server program. The model is
downloaded and converted once, into the user's cache folder.

python -m tests.llama MODEL FILE converts another of the SmolLM models.
"""

import asyncio
import json
import os
import socket
import sys
import tempfile
from contextlib import asynccontextmanager, suppress
from pathlib import Path

import httpx
import pytest
lazy import gguf
lazy import numpy as np
lazy import safetensors
lazy from gguf import TokenType
lazy from huggingface_hub import snapshot_download

MODEL = "HuggingFaceTB/SmolLM2-135M-Instruct"


@asynccontextmanager
async def llama_server(context: int):
    """Yields the API's base URL. Skips the test unless KEEPAT_TEST_LLAMA is set."""
    if not (program := os.environ.get("KEEPAT_TEST_LLAMA")):
        pytest.skip("KEEPAT_TEST_LLAMA does not name a llama-server")
    model = Path.home() / ".cache/keepat-tests/smollm2-135m-q8.gguf"
    if not model.exists():
        await asyncio.to_thread(convert, MODEL, model)
    with socket.create_server(("127.0.0.1", 0)) as free:
        port = free.getsockname()[1]
    options = f"--host 127.0.0.1 --port {port} --ctx-size {context} --parallel 1 --jinja"
    options += " --threads 1 --n-predict 64 --seed 1"  # so small a model may never stop by itself
    with tempfile.TemporaryFile() as log:
        server = await asyncio.create_subprocess_exec(
            program, "--model", model, *options.split(), stdout=log, stderr=log
        )
        try:
            async with httpx.AsyncClient(trust_env=False) as http, asyncio.timeout(60):
                while not await _is_ready(http, port):
                    if server.returncode is not None:
                        log.seek(0)
                        pytest.fail(f"llama-server exited:\n{log.read().decode()[-2000:]}")
                    await asyncio.sleep(0.1)
            yield f"http://127.0.0.1:{port}/v1"
        finally:
            with suppress(ProcessLookupError):
                server.kill()
            await server.wait()


async def _is_ready(http, port):
    with suppress(httpx.TransportError):
        return (await http.get(f"http://127.0.0.1:{port}/health")).is_success
    return False


def convert(model: str, target: Path) -> None:
    """Write the published weights as GGUF, at eight bits."""
    folder = Path(snapshot_download(model, allow_patterns=["*.json", "model*.safetensors"]))

    def published(name):
        return json.loads((folder / name).read_bytes())

    config = published("config.json")
    target.parent.mkdir(parents=True, exist_ok=True)
    draft = target.with_suffix(f".{os.getpid()}")
    writer = gguf.GGUFWriter(draft, config["model_type"])
    writer.add_context_length(config["max_position_embeddings"])
    writer.add_embedding_length(config["hidden_size"])
    writer.add_feed_forward_length(config["intermediate_size"])
    writer.add_block_count(config["num_hidden_layers"])
    writer.add_head_count(config["num_attention_heads"])
    writer.add_head_count_kv(config["num_key_value_heads"])
    writer.add_layer_norm_rms_eps(config["rms_norm_eps"])
    writer.add_rope_freq_base(config["rope_theta"])
    writer.add_bos_token_id(config["bos_token_id"])
    writer.add_eos_token_id(config["eos_token_id"])
    writer.add_chat_template(published("tokenizer_config.json").get("chat_template", ""))
    writer.add_tokenizer_pre({"llama": "smollm", "smollm3": "smaug-bpe"}[config["model_type"]])
    _add_vocabulary(writer, published("tokenizer.json"))
    for part in sorted(folder.glob("*.safetensors")):
        _add_weights(writer, config, part.read_bytes())
    writer.write_header_to_file()
    writer.write_kv_data_to_file()
    writer.write_tensors_to_file()
    writer.close()
    draft.replace(target)


def _add_vocabulary(writer, tokenizer):
    vocabulary, merges = tokenizer["model"]["vocab"], tokenizer["model"]["merges"]
    vocabulary |= {token["content"]: token["id"] for token in tokenizer["added_tokens"]}
    tokens = sorted(vocabulary, key=vocabulary.get)
    added = {
        token["content"]: TokenType.CONTROL if token["special"] else TokenType.USER_DEFINED
        for token in tokenizer["added_tokens"]
    }
    writer.add_tokenizer_model("gpt2")
    writer.add_add_bos_token(False)
    writer.add_token_list(tokens)
    writer.add_token_types([added.get(token, TokenType.NORMAL) for token in tokens])
    writer.add_token_merges([m if isinstance(m, str) else " ".join(m) for m in merges])


def _add_weights(writer, config, weights):
    names = gguf.get_tensor_name_map(gguf.MODEL_ARCH.LLAMA, config["num_hidden_layers"])
    half = config["hidden_size"] // config["num_attention_heads"] // 2
    eight_bits = gguf.GGMLQuantizationType.Q8_0
    for name, stored in sorted(safetensors.deserialize(weights)):
        assert stored["dtype"] == "BF16"  # numpy has no such type: it is a float32's upper half
        widened = np.frombuffer(stored["data"], np.uint16).astype(np.uint32) << 16
        tensor = widened.view(np.float32).reshape(stored["shape"])
        if name.endswith(("q_proj.weight", "k_proj.weight")):
            # transformers rotates a head's two halves together, and llama.cpp neighbouring rows.
            by_head = tensor.reshape(-1, 2, half, tensor.shape[1])
            tensor = by_head.swapaxes(1, 2).reshape(tensor.shape)
        known_as = names.get_name(name, try_suffixes=(".weight",))
        if tensor.ndim == 1:
            writer.add_tensor(known_as, tensor)
        else:
            writer.add_tensor(known_as, gguf.quantize(tensor, eight_bits), raw_dtype=eight_bits)


if __name__ == "__main__":
    convert(sys.argv[1], Path(sys.argv[2]))
