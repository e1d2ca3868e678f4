"""Rebuild rpgcm/hanzi/variants.tsv from Unicode's tables and OpenCC's. data/README.md says where to get them.

python data/build_variants.py /usr/share/unicode
"""

import argparse
import bz2
import re
import subprocess
import unicodedata
from collections import defaultdict
from collections.abc import Iterator
from pathlib import Path
from tempfile import TemporaryDirectory

import opencc
import pooch

from rpgcm.hanzi.strokes import is_han
from rpgcm.hanzi.variants import TABLE_PATH

UNICODE_SHA256 = {  # of Unicode 15.0, as Debian 12 packs it
    "Unihan_Variants.txt.bz2": "42f42d18fe0368ca8dfb76d91bb2612b4bb34fe7960a4aa770687c0bf48a0cce",
    "Unihan_OtherMappings.txt.bz2": "bdeef44d75d914e793b7f27ddc3bee01b2d11dd34f4e52de1a9fba74a1612dc2",
    "EquivalentUnifiedIdeograph.txt": "f2e04bae8c856fad3a16353a99d4cc2de6c72770260379f5e4974a97548aad2a",
}
# Nearest first: other ways to write the same character, then the other script, then partial synonyms.
SOURCES = (
    "TWVariants",
    "HKVariants",
    "kZVariant",
    "kSemanticVariant",
    "JPShinjitaiCharacters",
    "TSCharacters",
    "kSimplifiedVariant",
    "kTraditionalVariant",
    "kSpecializedSemanticVariant",
)
LAST_COMMON_BIG5 = "C67E"  # Big5 lists its 5,401 common characters first


def read_unihan(file: Path, field: str) -> dict[str, str]:
    rows = re.findall(rf"^U\+(\w+)\t{field}\t(.*)$", bz2.decompress(file.read_bytes()).decode(), re.MULTILINE)
    return {chr(int(point, 16)): value for point, value in rows}


def read_pairs(folder: Path, source: str) -> Iterator[tuple[str, str]]:
    if source.startswith("k"):
        for character, value in read_unihan(folder / "Unihan_Variants.txt.bz2", source).items():
            yield from ((character, chr(int(point, 16))) for point in re.findall(r"U\+(\w+)", value))
        return
    library = Path(opencc.__file__).with_name("clib")
    with TemporaryDirectory() as scratch:
        text, packed = Path(scratch, "table.txt"), library / f"share/opencc/{source}.ocd2"
        unpack: list[str | Path] = [
            library / "bin/opencc_dict",
            "-i",
            packed,
            "-o",
            text,
            "-f",
            "ocd2",
            "-t",
            "text",
        ]
        subprocess.run(unpack, check=True)
        for character, *others in map(str.split, text.read_text(encoding="utf-8").splitlines()):
            yield from ((character, other) for other in others)


def read_bases(file: Path) -> dict[str, str]:
    """The unified ideograph of each compatibility ideograph and radical."""
    compatibility = map(chr, [*range(0xF900, 0xFB00), *range(0x2F800, 0x2FA20)])
    bases = {character: unicodedata.normalize("NFC", character) for character in compatibility}
    rows = re.findall(r"^(2[EF]\w\w)(?:\.\.(\w+))? *; (\w+)", file.read_text(encoding="utf-8"), re.MULTILINE)
    for first, last, base in rows:
        for point in range(int(first, 16), int(last or first, 16) + 1):
            bases[chr(point)] = chr(int(base, 16))
    return {character: base for character, base in bases.items() if base != character}


def find_usual(character: str, variants: list[str], common: set[str], standard: set[str]) -> str:
    """A common traditional character if there is one, and else any of a national standard."""
    if character in common:
        return ""
    if found := [variant for variant in variants if variant in common]:
        return found[0]
    return "" if character in standard else next((variant for variant in variants if variant in standard), "")


def main() -> None:
    parser = argparse.ArgumentParser(description="Rebuild the table of variants.")
    parser.add_argument("unicode", type=Path, help="the folder of Unicode's data files")
    folder = parser.parse_args().unicode
    for name, pinned in UNICODE_SHA256.items():
        if not (folder / name).is_file() or pooch.file_hash(str(folder / name)) != pinned:
            parser.error(f"{folder / name}: expected a file with sha256 {pinned}")

    bases = read_bases(folder / "EquivalentUnifiedIdeograph.txt")
    variants: dict[str, list[str]] = defaultdict(list)
    for source in SOURCES:
        pairs = [(bases.get(a, a), bases.get(b, b)) for a, b in read_pairs(folder, source)]
        for character, other in [*pairs, *((b, a) for a, b in pairs)]:
            if is_han(character) and is_han(other) and other not in (character, *variants[character]):
                variants[character].append(other)

    big5 = read_unihan(folder / "Unihan_OtherMappings.txt.bz2", "kBigFive")
    mainland = set(read_unihan(folder / "Unihan_OtherMappings.txt.bz2", "kTGH"))
    common = {character for character, code in big5.items() if code <= LAST_COMMON_BIG5}
    standard = mainland | set(big5)
    rows = []
    for character in sorted({*bases, *(c for c in variants if variants[c])}):
        listed = variants[character]
        usual = "" if character in mainland else find_usual(character, listed, common, standard)
        rows.append(f"{character}\t{bases.get(character, '')}\t{usual}\t{''.join(listed)}\n")
    TABLE_PATH.write_text("".join(rows), encoding="utf-8", newline="\n")
    print(f"{len(rows)} rows, of which {len(bases)} are radicals and compatibility ideographs")


if __name__ == "__main__":
    main()
