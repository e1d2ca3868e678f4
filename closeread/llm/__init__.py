"""The one way to ask an LLM: an OpenAI-compatible server, batch files, or a local transformers model."""

from closeread.llm.asker import Asker, Rejection, side_by_side
from closeread.llm.client import Client
from closeread.llm.exchange import Reply, Request

__all__ = ["Asker", "Client", "Rejection", "Reply", "Request", "side_by_side"]
