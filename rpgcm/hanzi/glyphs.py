"""Pictures of characters: the whole character in one channel, some of its strokes in another."""

from collections.abc import Sequence
from dataclasses import dataclass
from itertools import accumulate, pairwise
from pathlib import Path

import numpy as np
from fontTools.ttLib import TTFont, TTLibError
from PIL import Image, ImageDraw, ImageFont

from rpgcm.hanzi.outlines import read_outlines
from runkit.errors import UserError, first_line
from runkit.files.assets import NpmPackage

GLYPH_SIZE = 24
_SUPERSAMPLING = 8  # Pillow fills polygons without anti-aliasing
_FONT_SUPERSAMPLING = 2

# The outlines under these names show another form of the character: those of 為 are 爲.
MISFILED_OUTLINES = "為偽啟劄鎮録說"

OUTLINES = NpmPackage(
    "hanzi-writer-data", "2.0.1", "72baf3d82b114e60d6e40ea05f24d2262a05cd39d544e2f322ba2fceb7beff15"
)
KAITI = NpmPackage(
    "@fontsource/lxgw-wenkai",
    "5.3.0",
    "e796ef6dd20f4eea37625222872095a7d049fa6bfdd6fe80a15dfa22fdf2c7ca",
    ("files/lxgw-wenkai-latin-500-normal.woff2", "LICENSE"),  # the whole font, despite its name
)
LATIN = NpmPackage(
    "@fontsource/arimo",
    "5.3.0",
    "df44945077a74905969f15bba3b442f9fb6773818b2b59c970911deace01132f",
    ("files/arimo-latin-400-normal.woff2", "LICENSE"),
)


@dataclass(frozen=True)
class GlyphSources:
    """Where shapes come from: a folder of stroke outlines, a Kaiti font and a font for Latin text."""

    outlines: Path
    kaiti: Path
    latin: Path

    @classmethod
    def locate(
        cls, outlines: Path | None = None, kaiti: Path | None = None, latin: Path | None = None
    ) -> "GlyphSources":
        """Check the files that are named, and fetch the pinned default for each that is not."""
        if outlines and not any(outlines.glob("?.json")):
            raise UserError(
                f"{outlines}: no outline files such as 人.json; unset glyphs.outlines to fetch them"
            )
        for key, font in (("kaiti", kaiti), ("latin", latin)):
            if font and not font.is_file():
                raise UserError(f"{font}: no such font file; unset glyphs.{key} to fetch the default font")
        return cls(
            outlines or OUTLINES.fetch(),
            kaiti or KAITI.fetch() / KAITI.members[0],
            latin or LATIN.fetch() / LATIN.members[0],
        )


class GlyphRenderer:
    """Draws from outlines where a character has them, and otherwise from a font."""

    def __init__(self, sources: GlyphSources) -> None:
        files = sources.outlines.glob("?.json")
        self.outlines = {file.stem: file for file in files if file.stem not in MISFILED_OUTLINES}
        self.kaiti, self.latin = _Font(sources.kaiti, baseline=0.88), _Font(sources.latin, baseline=0.78)

    @property
    def characters(self) -> set[str]:
        """Those that it can draw."""
        in_fonts = map(chr, self.kaiti.covers | self.latin.covers)
        return {*self.outlines, *filter(str.isprintable, in_fonts)}

    def draw(self, character: str, piece_lengths: Sequence[int]) -> np.ndarray:
        """One uint8 image [2, 24, 24] for each piece, given the number of strokes in each.

        Nothing is highlighted in a piece whose strokes cannot be told from the rest, because the character
        has no outlines or they count its strokes differently. A character in neither font is blank.
        """
        strokes = read_outlines(self.outlines[character]) if character in self.outlines else []
        whole = _fill(strokes) if strokes else self._font_for(character).draw(character)
        if len(piece_lengths) == 1:
            highlights = [whole]
        elif sum(piece_lengths) == len(strokes):
            highlights = [_fill(strokes[a:b]) for a, b in pairwise(accumulate(piece_lengths, initial=0))]
        else:
            highlights = [np.zeros_like(whole)] * len(piece_lengths)
        return np.stack([np.stack([whole, highlight]) for highlight in highlights])

    def _font_for(self, character: str) -> "_Font":
        # From U+2000 on, marks such as “ and … belong to Chinese typesetting.
        return self.latin if character < "\u2000" and ord(character) in self.latin.covers else self.kaiti


class _Font:
    def __init__(self, file: Path, baseline: float) -> None:
        self.baseline = baseline
        try:
            self.font = ImageFont.truetype(file, GLYPH_SIZE * _FONT_SUPERSAMPLING)
            with TTFont(file, fontNumber=0, lazy=True) as font:
                self.covers = set(font.getBestCmap() or ())
        except (OSError, TTLibError) as error:
            raise UserError(f"{file}: not a usable font ({first_line(error)})") from error

    def draw(self, character: str) -> np.ndarray:
        size = GLYPH_SIZE * _FONT_SUPERSAMPLING
        image = Image.new("L", (size, size))
        if ord(character) in self.covers and character.isprintable():
            ImageDraw.Draw(image).text(
                (size / 2, size * self.baseline), character, 255, self.font, anchor="ms"
            )
        return np.asarray(image.reduce(_FONT_SUPERSAMPLING))


def _fill(strokes: Sequence[np.ndarray]) -> np.ndarray:
    size = GLYPH_SIZE * _SUPERSAMPLING
    image = Image.new("L", (size, size))
    canvas = ImageDraw.Draw(image)
    for polygon in strokes:
        canvas.polygon((polygon * size).ravel().tolist(), fill=255)
    return np.asarray(image.reduce(_SUPERSAMPLING))
