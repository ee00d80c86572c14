"""Write a small GeneCompass with random weights, which knows human genes only."""

from genecompass_network import PRIORS, GeneCompass, spellings

from _kit.contract import folder
from _kit.pretrained.bert import read_bert_config
from _kit.pretrained.stand_in import (
    ids_of_symbols,
    numbered,
    small_bert_config,
    write_dictionary,
    write_random_tensors,
)
from genecompass import SYMBOL_DICTIONARY


def main() -> None:
    symbols = {gene: symbol for symbol, gene in ids_of_symbols().items()}
    tokens = numbered(["<pad>", "<mask>", *symbols])
    write_dictionary("human_mouse_tokens.pickle", tokens)
    write_dictionary("human.pickle", dict.fromkeys(symbols, 1.0))
    write_dictionary("mouse.pickle", {})
    write_dictionary(SYMBOL_DICTIONARY, symbols)
    inputs = {f"use_{name}": True for name in (*PRIORS, "values", "cls_token")}
    write_dictionary("config.json", small_bert_config(len(tokens)) | inputs)
    config = read_bert_config(folder("output") / "config.json")
    write_random_tensors("pytorch_model.bin", lambda: GeneCompass(config, "human"), spellings)


if __name__ == "__main__":
    main()
