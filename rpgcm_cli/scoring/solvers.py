"""The `solver` keys as a solver."""

from closeread.llm import Asker
from closeread.solving import Chooser, Direct, Solver
from closeread.virtual import clauses
from closeread.virtual.dictionary import Dictionary
from closeread.virtual.evidence import Curator, Embed, Finder
from closeread.virtual.solver import Virtual
from closeread.virtual.stretches import Stretches
from rpgcm_cli.schemas.solver import DirectSolver, VirtualSolver
from runkit.errors import UserError
from runkit.files.text_files import UTF8


def open_solver(
    config: DirectSolver | VirtualSolver,
    llm: Asker,
    multiple: bool = False,
    accelerator: str = "auto",
    encoding: str = UTF8,
) -> Solver:
    """`multiple` is whether several options may be right, and `accelerator` is for VIRTUAL's encoder."""
    check_solver(config, multiple)
    if isinstance(config, DirectSolver):
        return Direct(Chooser(llm, config.read, multiple))
    return open_virtual(config, llm, accelerator, encoding)


def check_solver(config: DirectSolver | VirtualSolver, multiple: bool) -> None:
    if multiple and (config.name, config.read) != ("direct", "text"):
        raise UserError(
            "several options may be right here, which only solver=direct with read=text can answer"
        )


def open_virtual(config: VirtualSolver, llm: Asker, accelerator: str, encoding: str = UTF8) -> Virtual:
    dictionary = Dictionary(config.dictionary, encoding) if config.dictionary else None
    splitter = _splitter(config, llm, encoding)
    curator = Curator(open_finder(config, accelerator), dictionary, config.notes)
    steps = config.model_dump(
        include={"strategy", "rotations", "translate", "translation_tokens", "background"}
    )
    return Virtual(Chooser(llm, config.read), curator, splitter, **steps)


def open_finder(config: VirtualSolver, accelerator: str) -> Finder:
    embed = _embedder(config, accelerator)
    settings = config.model_dump(include={"passage_quotes", "translation_quotes", "unit", "max_distance"})
    if config.evidence == "stretch":
        return Stretches(embed=embed, overlap=config.overlap, **settings)
    # Imported here, because only this way needs FAISS.
    from closeread.virtual.nearest import Nearest
    from closeread.virtual.retrieval import Retriever

    return Nearest(Retriever(embed, config.overlap if embed else 1), **settings)


def _embedder(config: VirtualSolver, accelerator: str) -> Embed | None:
    if config.encoder is None or config.overlap == 1:
        return None
    from rpgcm.embedding import Embedder
    from rpgcm.encoders import Encoder, quiet_transformers
    from runkit.distributed.machine import pick_accelerator

    quiet_transformers()
    encoder = Encoder(config.encoder, "solver.encoder")
    return Embedder(encoder, pick_accelerator(accelerator), config.pooling).cached


def _splitter(config: VirtualSolver, llm: Asker, encoding: str) -> clauses.Splitter:
    if config.clauses == "file" and config.clause_file:
        return clauses.ClauseFile(config.clause_file, encoding)
    if config.clauses == "amr" and config.amr_triples and config.amr_sentences:
        return clauses.AmrClauses(config.amr_triples, config.amr_sentences, llm, encoding)
    return clauses.PunctuationClauses() if config.clauses == "punctuation" else clauses.WholeOptions()
