"""A file or folder of HRBench questions, or of instructions."""

from pathlib import Path

from hrtune import hrbench, instructions
from hrtune.hrbench import HistoryQuestion
from hrtune.instructions import MESSAGES, Conversation
from hrtune.printed import read_printed
from runkit.errors import UserError
from runkit.records import SUFFIXES, data_files, read_records
from runkit.text_files import TextFile

TINY = Path(__file__).with_name("tiny.txt")
_PRINTED = (".txt", ".md")
_SUFFIXES = (*SUFFIXES, ".md")


def resolve(path: Path) -> Path:
    """The name `tiny` stands for the small set that comes with the project."""
    return TINY if path == Path("tiny") else path


def read_files(path: Path) -> tuple[list[HistoryQuestion], list[Conversation]]:
    """Each record is known by its fields."""
    path = resolve(path)
    questions: list[HistoryQuestion] = []
    conversations: list[Conversation] = []
    for file in data_files(path, _SUFFIXES) if path.is_dir() else [path]:
        if TextFile(file).suffix in _PRINTED:
            questions += read_printed(file)
            continue
        for record in read_records(file, [("sources", "instruction", *MESSAGES)]):
            if "sources" in record.fields and "options" in record.fields:
                questions.append(hrbench.from_record(record))
            else:
                conversations.append(instructions.from_record(record))
    if not (questions or conversations):
        raise UserError(f"{path}: holds no questions or instructions in {', '.join(_SUFFIXES)}")
    return questions, conversations


def read_hrbench(path: Path) -> list[HistoryQuestion]:
    questions, conversations = read_files(path)
    if not questions:
        raise UserError(f"{conversations[0].place}: an instruction, not a question with sources and options")
    return questions
