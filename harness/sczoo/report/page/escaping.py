"""Keep a user's text as text in Markdown and LaTeX."""

import re
import unicodedata

GREEK = (
    *("alpha", "beta", "gamma", "delta", "epsilon", "zeta", "eta", "theta", "iota", "kappa"),
    *("lambda", "mu", "nu", "xi", "pi", "rho", "sigma", "tau", "phi", "chi", "psi", "omega"),
)
LATEX_CHARACTERS = {
    **{character: f"\\{character}" for character in "&%$#_{}"},
    # After the \\ that ends a row, [ and * would be read as its options.
    **{character: f"{{{character}}}" for character in "[]*"},
    "\\": r"\textbackslash{}",
    "~": r"\textasciitilde{}",
    "^": r"\textasciicircum{}",
    "<": r"\textless{}",
    ">": r"\textgreater{}",
    "|": r"\textbar{}",
    "±": r"$\pm$",
    "×": r"$\times$",
    "−": "$-$",
    "≥": r"$\geq$",
    "≤": r"$\leq$",
    "→": r"$\rightarrow$",
    "✓": r"$\surd$",
    "²": "$^2$",
    "\N{SUPERSCRIPT PLUS SIGN}": "$^+$",
    "\N{SUPERSCRIPT MINUS}": "$^-$",
    "\N{MICRO SIGN}": r"$\mu$",
    "Δ": r"$\Delta$",
    **{
        unicodedata.lookup(f"greek small letter {name.replace('lambda', 'lamda')}"): f"$\\{name}$"
        for name in GREEK
    },
}
# What pdfLaTeX sets with no package: ASCII, accented Latin letters, dashes and quotation marks.
PLAIN_LATEX = re.compile(r"[ -~À-ÏÑ-Ýß-ïñ-ýÿčćČěłŁńňőœřśšŠşůűźżžŽ–—\u2018\u2019“”…]")


def one_line(text: str) -> str:
    return " ".join(re.sub(r"[\x00-\x1f\x7f-\x9f]", " ", text).split())


def escape_markdown(text: str) -> str:
    return re.sub(r"([\\`*_\[\]<>|$&~#])", r"\\\1", one_line(text))


def escape_latex(text: str) -> str:
    return "".join(map(_latex_character, unicodedata.normalize("NFC", one_line(text))))


def _latex_character(character: str) -> str:
    if character in LATEX_CHARACTERS or PLAIN_LATEX.match(character):
        return LATEX_CHARACTERS.get(character, character)
    # XeLaTeX and LuaLaTeX read any character; pdfLaTeX would stop, so it prints the code point.
    return rf"{{\ifdefined\Umathchar {character}\else(U+{ord(character):04X})\fi}}"


def shorten(text: object, most: int = 32) -> str:
    """A name for a figure: on one line, and cut in the middle because names differ at both ends."""
    line = one_line(str(text))
    return line if len(line) <= most else f"{line[: most // 2]}…{line[-((most - 1) // 2) :]}"
