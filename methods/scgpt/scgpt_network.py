"""scGPT's network, and how the official checkpoint names its tensors."""

import re
from pathlib import Path
from typing import Any

import torch
from torch import Tensor, nn
from torch.nn import functional

from _kit.pretrained.checkpoints import Spellings, empty_table, load_strictly, read_config, refuse
from _kit.pretrained.token_batches import TokenBatch
from _kit.pretrained.transformer import Encoder, EncoderShape

# The heads of pre-training, and that of an earlier fine-tuning.
UNUSED_TENSORS = r"(decoder|mvc_decoder|flag_encoder|cls_decoder)\..*"
LARGEST_VALUE = 512

_SIZES = ("embsize", "nlayers", "nheads", "d_hid")
_DEFAULTS = {"dropout": 0.2, "n_layers_cls": 3, "n_bins": 51, "max_seq_len": 1200, "pad_value": -2}
_INPUT_NAMES = {
    "genes": "encoder.embedding",
    "gene_norm": "encoder.enc_norm",
    "values.0": "value_encoder.linear1",
    "values.2": "value_encoder.linear2",
    "values.3": "value_encoder.norm",
}
# The release was trained with flash-attn; the other names come from its wrapper and from torch.
_LAYER_NAMES = {
    "query_key_value": ("self_attn.Wqkv.", "self_attn._impl.Wqkv.", "self_attn.in_proj_"),
    "attention_out": ("self_attn.out_proj.", "self_attn._impl.out_proj."),
    "attention_norm": ("norm1.",),
    "inner": ("linear1.",),
    "inner_out": ("linear2.",),
    "inner_norm": ("norm2.",),
}


def read_args(path: Path) -> dict[str, Any]:
    assumed = {"input_emb_style": "continuous", "pre_norm": False}
    args = _DEFAULTS | read_config(path, sizes=_SIZES, assumed=assumed)
    if args["embsize"] % args["nheads"]:
        refuse(path, "'embsize' is no multiple of 'nheads'.")
    return args


def spellings(name: str) -> Spellings:
    if layer := re.fullmatch(r"encoder\.layers\.(\d+)\.(\w+)\.(\w+)", name):
        index, module, kind = layer.groups()
        return [f"transformer_encoder.layers.{index}.{part}{kind}" for part in _LAYER_NAMES[module]]
    module, _, kind = name.rpartition(".")
    return [f"{_INPUT_NAMES[module]}.{kind}"]


class ScGPT(nn.Module):
    def __init__(self, args: dict[str, Any], n_tokens: int) -> None:
        super().__init__()
        self.args = args
        width, dropout = args["embsize"], args["dropout"]
        self.genes = empty_table(n_tokens, width)
        self.gene_norm = nn.LayerNorm(width)
        self.values = nn.Sequential(
            nn.Linear(1, width), nn.ReLU(), nn.Linear(width, width), nn.LayerNorm(width)
        )
        self.value_dropout = nn.Dropout(dropout)
        self.encoder = Encoder(
            EncoderShape(
                width=width,
                layers=args["nlayers"],
                heads=args["nheads"],
                inner_width=args["d_hid"],
                activation="relu",
                norm_epsilon=1e-5,
                attention_dropout=dropout,
                residual_dropout=dropout,
                inner_dropout=dropout,
            )
        )

    @classmethod
    def load(cls, checkpoint: Path, args: dict[str, Any], n_tokens: int) -> "ScGPT":
        return load_strictly(lambda: cls(args, n_tokens), checkpoint, spellings, UNUSED_TENSORS)

    def forward(self, batch: TokenBatch) -> Tensor:
        """Return the last state of `<cls>`."""
        # Values are bins, so their network runs once for each bin and not for each token.
        lowest = min(int(self.args["pad_value"]), 0)
        bins = torch.arange(lowest, self.args["n_bins"], device=batch.values.device)
        table = self.values(bins.clamp(max=LARGEST_VALUE).float()[:, None])
        values = self.value_dropout(functional.embedding(batch.values.long() - lowest, table))
        states = self.gene_norm(self.genes(batch.tokens)) + values
        return self.encoder(states, batch.real, first_only=True)[:, 0]

    def embed(self, batch: TokenBatch) -> Tensor:
        return functional.normalize(self(batch))

    def new_head(self, n_classes: int) -> nn.Sequential:
        width = self.args["embsize"]
        head = nn.Sequential()
        for _ in range(self.args["n_layers_cls"] - 1):
            head.extend([nn.Linear(width, width), nn.ReLU(), nn.LayerNorm(width)])
        return head.append(nn.Linear(width, n_classes))
