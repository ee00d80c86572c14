"""Write a small scGPT with random weights."""

from scgpt_network import ScGPT, read_args, spellings

from _kit.contract import folder
from _kit.pretrained.stand_in import (
    HEADS,
    LAYERS,
    WIDTH,
    ids_of_symbols,
    numbered,
    write_dictionary,
    write_random_tensors,
)


def main() -> None:
    tokens = numbered([*ids_of_symbols(), "<pad>", "<cls>"])
    write_dictionary("vocab.json", tokens)
    sizes = {"embsize": WIDTH, "nlayers": LAYERS, "nheads": HEADS, "d_hid": WIDTH}
    write_dictionary("args.json", sizes)
    args = read_args(folder("output") / "args.json")
    write_random_tensors("best_model.pt", lambda: ScGPT(args, len(tokens)), spellings)


if __name__ == "__main__":
    main()
