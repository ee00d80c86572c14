"""Write a small Geneformer with random weights."""

from _kit.contract import folder
from _kit.pretrained.bert import bert_spellings, read_bert_config
from _kit.pretrained.stand_in import (
    ids_of_symbols,
    numbered,
    small_bert_config,
    write_dictionary,
    write_random_tensors,
)
from geneformer import Geneformer


def main() -> None:
    ids = ids_of_symbols()
    tokens = numbered(["<pad>", "<mask>", *ids.values()])
    write_dictionary("token_dictionary_gc30M.pkl", tokens)
    write_dictionary("gene_median_dictionary_gc30M.pkl", dict.fromkeys(ids.values(), 1.0))
    write_dictionary("gene_name_id_dict_gc30M.pkl", ids)
    write_dictionary("config.json", small_bert_config(len(tokens)))
    config = read_bert_config(folder("output") / "config.json")
    write_random_tensors("pytorch_model.bin", lambda: Geneformer(config), bert_spellings)


if __name__ == "__main__":
    main()
