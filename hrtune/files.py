"""A file or folder of HRBench questions, or of instructions."""

from collections.abc import Iterable, Sequence
from pathlib import Path

from hrtune import hrbench, instructions
from hrtune.hrbench import HistoryQuestion
from hrtune.instructions import INPUT, INSTRUCTION, MESSAGES, Conversation
from hrtune.printed import read_printed
from runkit.errors import UserError
from runkit.files.accounting import Account, check_text, name_unused
from runkit.files.records import SUFFIXES, data_files, read_records
from runkit.files.splits import Part, named_part
from runkit.files.text_files import UTF8, TextFile

TINY = Path(__file__).with_name("tiny.txt")
_PRINTED = (".txt", ".md")
_SUFFIXES = (*SUFFIXES, ".md")
_INDEXES = ("dataset_info.json", "dataset_infos.json")  # that the hub and LLaMA-Factory keep beside data

Contents = tuple[list[HistoryQuestion], list[Conversation]]


def resolve(path: Path) -> Path:
    """The name `tiny` stands for the small set that comes with the project."""
    return TINY if path == Path("tiny") else path


def find_files(path: Path) -> dict[Part, list[Path]]:
    """A folder's files at any depth, by what their names say they are for. Any other is to train on."""
    path = resolve(path)
    parts: dict[Part, list[Path]] = {"train": [], "validation": [], "test": []}
    if not path.is_dir():
        return parts | {"train": [path]}
    for file in _walk(path):
        parts[named_part(file, path) or "train"].append(file)
    if not any(parts.values()):
        raise UserError(f"{path}: holds no questions or instructions in {', '.join(_SUFFIXES)}")
    return parts


def read_files(files: Iterable[Path], encoding: str = UTF8, ignore: Sequence[str] = ()) -> Contents:
    """Each record is known by its fields. `ignore` names those to leave out, whatever they hold."""
    questions: list[HistoryQuestion] = []
    conversations: list[Conversation] = []
    for file in files:
        more = _read_file(TextFile(file, UTF8 if file == TINY else encoding), ignore)
        if not any(more):
            raise UserError(f"{file}: holds no questions or instructions")
        questions += more[0]
        conversations += more[1]
    for question in questions:
        for text in (question.stem, *question.sources, *question.options):
            check_text(question.place, text)
    return questions, conversations


def read_hrbench(path: Path, encoding: str = UTF8) -> list[HistoryQuestion]:
    """To be scored: of a folder that has test files, those alone."""
    parts = find_files(path)
    files = parts["test"] or parts["train"] + parts["validation"]
    if path.is_dir():
        name_unused(path, files)
    questions, conversations = read_files(files, encoding)
    if not questions:
        raise UserError(f"{conversations[0].place}: an instruction, not a question with sources and options")
    return questions


def _walk(folder: Path) -> list[Path]:
    files = [file for file in data_files(folder, _SUFFIXES) if file.name not in _INDEXES]
    # A link is not followed, since it may lead back up.
    inner = (path for path in sorted(folder.glob("[!.]*")) if path.is_dir() and not path.is_symlink())
    return files + [file for path in inner for file in _walk(path)]


def _read_file(file: TextFile, ignore: Sequence[str]) -> Contents:
    if file.suffix in _PRINTED and not file.is_json():
        return list(read_printed(file.path, file.encoding)), []
    questions, conversations = [], []
    is_question = False

    def matters(name: str, value: object) -> bool:
        return name in ("stem", "passage") if is_question else instructions.changes_meaning(name, value)

    needed = [("sources", *INSTRUCTION, *INPUT, *MESSAGES)]
    account = Account(file.path, matters, ignore, "data.ignore")
    for record in account.rows(read_records(file.path, needed, encoding=file.encoding)):
        if is_question := "sources" in record.fields and "options" in record.fields:
            questions.append(hrbench.from_record(record))
        else:
            conversations.append(instructions.from_record(record))
    return questions, conversations
