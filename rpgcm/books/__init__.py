"""A book as its reader has it: paragraphs, pages, headings and commentary. See docs/books.md."""

from rpgcm.books.document import Block, Passage, Place, batched, insert, read_book, read_string
from rpgcm.books.layout import Lines

__all__ = ["Block", "Lines", "Passage", "Place", "batched", "insert", "read_book", "read_string"]
