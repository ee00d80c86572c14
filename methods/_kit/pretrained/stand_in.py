"""Write a small untrained model in its official format, for `sczoo doctor --gpu`."""

import json
import pickle
from collections.abc import Callable, Iterable
from typing import Any

import torch
from torch import nn

from _kit.contract import folder
from _kit.pretrained.checkpoints import Spellings

WIDTH, LAYERS, HEADS = 32, 2, 2


def ids_of_symbols() -> dict[str, str]:
    """The genes that the model is to know, each with a made-up Ensembl id."""
    symbols = (folder("input") / "genes.txt").read_text(encoding="utf-8").splitlines()
    return {symbol: f"ENSG{number:011d}" for number, symbol in enumerate(symbols)}


def numbered(names: Iterable[str]) -> dict[str, int]:
    return {name: token for token, name in enumerate(names)}


def small_bert_config(n_tokens: int) -> dict[str, Any]:
    return {
        "vocab_size": n_tokens,
        "hidden_size": WIDTH,
        "num_hidden_layers": LAYERS,
        "num_attention_heads": HEADS,
        "intermediate_size": WIDTH,
        "max_position_embeddings": 128,
    }


def write_dictionary(name: str, content: dict[str, Any]) -> None:
    encoded = json.dumps(content).encode() if name.endswith(".json") else pickle.dumps(content)
    (folder("output") / name).write_bytes(encoded)


def write_random_tensors(
    name: str, build: Callable[[], nn.Module], spellings: Callable[[str], Spellings]
) -> None:
    torch.manual_seed(0)
    model = build()
    # Layers draw their own first values, whereas tables are built empty.
    tables = [module.weight for module in model.modules() if isinstance(module, nn.Embedding)]
    for table in [*tables, *model.buffers()]:
        if table.is_floating_point():
            nn.init.normal_(table)
        else:
            nn.init.zeros_(table)
    stored: dict[str, torch.Tensor] = {}
    for ours, tensor in model.state_dict().items():
        official = spellings(ours)[0]
        parts = (official,) if isinstance(official, str) else official
        stored |= dict(zip(parts, tensor.chunk(len(parts)), strict=True))
    torch.save(stored, folder("output") / name)
