"""The `solver` keys as a solver."""

from typing import TYPE_CHECKING

from closeread.llm import Asker
from closeread.solving import Chooser, Direct, Solver
from runkit.errors import UserError
from workbench.schemas.solver import DirectSolver, VirtualSolver

if TYPE_CHECKING:
    from closeread.virtual.solver import Virtual


def open_solver(
    config: DirectSolver | VirtualSolver, llm: Asker, multiple: bool = False, accelerator: str = "auto"
) -> Solver:
    """`multiple` is whether several options may be right, and `accelerator` is for VIRTUAL's encoder."""
    check_solver(config, multiple)
    if isinstance(config, DirectSolver):
        return Direct(Chooser(llm, config.read, multiple))
    return open_virtual(config, llm, accelerator)


def check_solver(config: DirectSolver | VirtualSolver, multiple: bool) -> None:
    if multiple and (config.name, config.read) != ("direct", "text"):
        raise UserError(
            "several options may be right here, which only solver=direct with read=text can answer"
        )


def open_virtual(config: VirtualSolver, llm: Asker, accelerator: str) -> "Virtual":
    # Imported here, because the direct solver needs neither FAISS nor an encoder.
    from closeread.virtual import clauses
    from closeread.virtual.dictionary import Dictionary
    from closeread.virtual.evidence import Curator
    from closeread.virtual.retrieval import Retriever
    from closeread.virtual.solver import Virtual
    from rpgcm.embedding import Embedder
    from rpgcm.encoders import Encoder, quiet_transformers
    from runkit.machine import pick_accelerator

    splitter: clauses.Splitter = clauses.WholeOptions()
    if config.clauses == "punctuation":
        splitter = clauses.PunctuationClauses()
    elif config.clauses == "file" and config.clause_file:
        splitter = clauses.ClauseFile(config.clause_file)
    elif config.clauses == "amr" and config.amr_triples and config.amr_sentences:
        splitter = clauses.AmrClauses(config.amr_triples, config.amr_sentences, llm)
    embed = None
    if config.overlap < 1:
        quiet_transformers()
        encoder = Encoder(config.encoder, "solver.encoder")
        embed = Embedder(encoder, pick_accelerator(accelerator), config.pooling).cached
    curator = Curator(
        Retriever(embed, config.overlap),
        dictionary=Dictionary(config.dictionary) if config.dictionary else None,
        **config.model_dump(
            include={"passage_quotes", "translation_quotes", "unit", "max_distance", "notes"}
        ),
    )
    steps = config.model_dump(
        include={"strategy", "rotations", "translate", "translation_tokens", "background"}
    )
    return Virtual(Chooser(llm, config.read), curator, splitter, **steps)
