"""The one way to ask an LLM: any OpenAI-compatible server, or a local transformers model."""

from closeread.llm.client import Client
from closeread.llm.exchange import Reply, Request

__all__ = ["Client", "Reply", "Request"]
