"""GeneCompass's network: BERT behind an input block for values, prior knowledge and species."""

from pathlib import Path
from typing import Any

import torch
from torch import Tensor, nn
from torch.nn import functional

from _kit.pretrained.bert import UNUSED_TENSORS, Bert, bert_spellings
from _kit.pretrained.checkpoints import Spellings, empty_table, load_strictly, refuse
from _kit.pretrained.token_batches import TokenBatch
from _kit.pretrained.transformer import mean_of_real

SPECIES = ("human", "mouse")
PRIORS = ("promoter", "co_exp", "gene_family", "peca_grn")
GENES_PER_FOLD = 4096

_INPUT_NAMES = {
    "mix": "embeddings.concat_embeddings.cat_fc",
    "mix_norm": "embeddings.concat_embeddings.cat_ln",
    "mix_out": "embeddings.concat_embeddings.cat_proj",
    "species_tokens": "cls_embedding",
    **{f"priors.{name}.project": f"embeddings.{name}_embeddings.linear1" for name in PRIORS},
}
_BUFFER_NAMES = {
    "homologues": "embeddings.homologous_index",
    **{f"priors.{name}.table": f"embeddings.{name}_knowledge" for name in PRIORS},
}


def spellings(name: str) -> Spellings:
    if name in _BUFFER_NAMES:
        return [f"bert.{_BUFFER_NAMES[name]}"]
    module, _, kind = name.rpartition(".")
    return (
        [f"bert.{_INPUT_NAMES[module]}.{kind}"] if module in _INPUT_NAMES else bert_spellings(name)
    )


class Prior(nn.Module):
    """A fixed table of prior knowledge about each gene, behind a linear layer that learns."""

    def __init__(self, n_tokens: int, width: int) -> None:
        super().__init__()
        self.register_buffer("table", torch.empty(n_tokens, width))
        self.project = nn.Linear(width, width)

    def forward(self, tokens: Tensor) -> Tensor:
        return self.project(self.table[tokens])


class GeneCompass(Bert):
    def __init__(self, config: dict[str, Any], species: str) -> None:
        super().__init__(config)
        self.species = species
        n_tokens, width = config["vocab_size"], config["hidden_size"]
        self.value_columns = int(bool(config.get("use_values")))
        self.priors = nn.ModuleDict(
            {name: Prior(n_tokens, width) for name in PRIORS if config.get(f"use_{name}")}
        )
        if self.priors:
            self.register_buffer("homologues", torch.empty(n_tokens, dtype=torch.int64))
        self.mix = nn.Linear(width * (1 + len(self.priors)) + self.value_columns, width)
        self.mix_norm = nn.LayerNorm(width, 1e-5)
        self.mix_out = nn.Linear(width, width)
        self.species_tokens = empty_table(2, width) if config.get("use_cls_token") else None
        self.register_buffer("folded", None, persistent=False)

    @classmethod
    def load(cls, checkpoint: Path, config: dict[str, Any], species: str) -> "GeneCompass":
        unused = rf"{UNUSED_TENSORS}|cls4value\.predictions\..*|(.*\.)?emb_warmup\.(alpha|steps)"
        if not any(config.get(f"use_{name}") for name in PRIORS):
            unused += r"|bert\.embeddings\.homologous_index"
        model = load_strictly(lambda: cls(config, species), checkpoint, spellings, unused)
        if model.priors and not 0 <= model.homologues.min() <= model.homologues.max() < len(
            model.homologues
        ):
            refuse(checkpoint, "its homologous_index points outside the vocabulary.")
        return model

    def _gene_terms(self, tokens: Tensor) -> Tensor:
        """Apply `mix` to everything but the value, which leaves a vector for each gene."""
        parts = [self.words(tokens), self.mix.weight.new_zeros(*tokens.shape, self.value_columns)]
        if self.priors:
            rows = self.homologues[tokens] if self.species == "mouse" else tokens
            parts += [prior(rows) for prior in self.priors.values()]
        return self.mix(torch.cat(parts, -1))

    @torch.no_grad()
    def fold(self, tokens: Tensor) -> None:
        """For inference on these tokens only: compute their vectors once and free the tables."""
        self.folded = torch.zeros_like(self.words.weight)
        for block in tokens.to(self.folded.device).split(GENES_PER_FOLD):
            self.folded[block] = self._gene_terms(block)
        del self.words, self.priors

    def states(self, batch: TokenBatch, *, first_only: bool = False) -> Tensor:
        mixed = self._gene_terms(batch.tokens) if self.folded is None else self.folded[batch.tokens]
        if self.value_columns:
            mixed = mixed + batch.values[..., None] * self.mix.weight[:, self.config["hidden_size"]]
        mixed = self.mix_norm(mixed)
        inputs = self.positioned(self.mix_out(mixed * torch.sigmoid(1.702 * mixed)))
        real = batch.real
        if self.species_tokens is not None:
            species = self.species_tokens.weight[SPECIES.index(self.species)]
            inputs = torch.cat([species.expand(len(inputs), 1, -1), inputs], 1)
            real = None if real is None else functional.pad(real, (1, 0), value=True)
        return self.encoder(inputs, real, first_only=first_only)

    def forward(self, batch: TokenBatch) -> Tensor:
        """Return the last state of the first token, which stands for the species."""
        return self.states(batch, first_only=True)[:, 0]

    def mean_of_genes(self, batch: TokenBatch) -> Tensor:
        return mean_of_real(self.states(batch)[:, -batch.tokens.shape[1] :], batch.real)
