"""The papers in a file or a folder, each read from the best of its forms."""

import glob
import hashlib
import re
from collections.abc import Iterable, Sequence
from dataclasses import dataclass
from pathlib import Path

from closeread.han import HAN_AND_RADICALS
from closeread.parts import even_parts
from hrtune.builder.blocks import Block, notes_between_paragraphs
from hrtune.builder.markup import read_content_list, read_markdown
from hrtune.builder.pdf import read_pdf
from runkit.errors import UserError
from runkit.files.accounting import name_unused
from runkit.files.text_files import UTF8

MAX_PDF_BYTES, MAX_TEXT_BYTES = 100 * 2**20, 10 * 2**20
MAX_CHARACTERS = 500_000
MIN_CHINESE = 100  # characters
_FORMS = (".json", ".md", ".markdown", ".pdf")  # the best first
# Found, so as to be refused by name.
_OTHER_PAPERS = (".caj", ".kdh", ".nh", ".doc", ".docx", ".wps", ".epub", ".html", ".txt", ".zip", ".rar")
_BY_MINERU = re.compile(r"(.*?)_?content_list\.json|(.*)_(?:origin|layout|spans?)\.pdf", re.IGNORECASE)
_METHOD = re.compile(r"(?:hybrid_)?(?:auto|txt|ocr)|vlm|office")  # MinerU's folder inside a paper's
_NAMELESS = ("", "markdown", "full")  # which go by their folder


@dataclass(frozen=True)
class Paper:
    name: str
    blocks: Sequence[Block]

    def text(self, *kinds: str) -> str:
        return "\n".join(block.text for block in self.blocks if block.kind in kinds)

    def parts(self, limit: int) -> list[str]:
        """All its text in even parts of at most `limit` characters, cut after a paragraph or a sentence."""
        return even_parts(self.text("body", "note"), limit, ("\n", "。"))


def find_papers(path: Path) -> dict[str, Path]:
    """By name: the path from the folder, without its suffix or what MinerU has added. Best forms first."""
    if not path.exists():
        raise UserError(f"{path}: no such file or folder")
    if not path.is_dir():
        return {printable(_name(path, path.parent)): path}
    inside = glob.glob("**", root_dir=path, recursive=True)  # noqa: PTH207 (rglob skips linked folders)
    files = [
        file
        for file in map(path.joinpath, inside)
        if file.suffix.lower() in (*_FORMS, *_OTHER_PAPERS)
        and (file.suffix.lower() != ".json" or _BY_MINERU.fullmatch(file.name))
        and file.stem.lower() != "readme"
        and not any(part.startswith(("~$", "__MACOSX")) for part in file.relative_to(path).parts)
        and not file.is_dir()
    ]
    found: dict[str, Path] = {}
    forms = [*_FORMS, *_OTHER_PAPERS]
    for _, name, file in sorted((forms.index(f.suffix.lower()), _name(f, path), f) for f in files):
        found.setdefault(printable(name), file)
    if not found:
        raise UserError(f"{path}: holds no PDF, Markdown or content_list.json of MinerU")
    name_unused(path, found.values())
    return found


def digest(file: Path) -> str:
    """Knows a paper again under any name."""
    limit = MAX_TEXT_BYTES if file.suffix.lower() in (".json", ".md", ".markdown") else MAX_PDF_BYTES
    try:
        if (size := file.stat().st_size) > limit:
            raise UserError(f"{file}: too large: {size:,} bytes, and the limit is {limit:,}")
        return hashlib.sha256(file.read_bytes()).hexdigest()[:16]
    except OSError as error:
        raise UserError(f"{file}: cannot be read ({error.strerror})") from error


def read_paper(name: str, file: Path, encoding: str = UTF8) -> Paper:
    blocks, length = [], 0
    for block in _blocks(file, encoding):
        blocks.append(block)
        if (length := length + max(len(block.text), 1)) > MAX_CHARACTERS:
            raise UserError(f"{file}: too long: in characters, the limit is {MAX_CHARACTERS:,}")
    paper = Paper(name, notes_between_paragraphs(blocks))
    text = paper.text("body", "note")
    if (chinese := len(re.findall(f"[{HAN_AND_RADICALS}]", text))) < max(MIN_CHINESE, len(text) / 10):
        garbled = ": if it looks Chinese, its text layer is garbled: run MinerU's OCR on it"
        hint = garbled if file.suffix.lower() == ".pdf" else ""
        raise UserError(f"{file}: too little Chinese: {chinese:,} of its {len(text):,} characters{hint}")
    return paper


def printable(text: str) -> str:
    """An archive from a Chinese Windows unpacks to file names that are not UTF-8."""
    return text.encode(errors="surrogateescape").decode(errors="backslashreplace")


def _blocks(file: Path, encoding: str) -> Iterable[Block]:
    match file.suffix.lower():
        case ".json":  # which MinerU writes in UTF-8
            return read_content_list(file)
        case ".md" | ".markdown":
            return read_markdown(file, encoding)
        case ".pdf":
            return read_pdf(file)
    raise UserError(f"{file}: not a PDF, Markdown (.md) or content_list.json of MinerU: convert it")


def _name(file: Path, root: Path) -> str:
    """MinerU 1 to 3 write x/auto/x_content_list.json beside x.md and x_origin.pdf, and 4 x/markdown.md."""
    match = _BY_MINERU.fullmatch(file.name)
    stem = match[1] or match[2] or "" if match else file.stem
    folders = file.relative_to(root).parts[:-1]
    if stem.lower() in _NAMELESS or (match and file.with_name("full.md").exists()):
        return "/".join(folders) or root.resolve().name
    if folders and _METHOD.fullmatch(folders[-1]) and file.absolute().parent.parent.name == stem:
        folders = folders[:-1]
    if folders[-1:] == (stem,):
        folders = folders[:-1]
    return "/".join([*folders, stem])
