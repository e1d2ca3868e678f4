"""The relative links of the README and the docs, and the headings that they name."""

import re
from pathlib import Path
from urllib.parse import unquote, urlsplit

from markdown_it import MarkdownIt

ROOT = Path(__file__).parents[1]


def parse(page):
    return MarkdownIt().enable("table").parse(page.read_text(encoding="utf-8"))


def anchors(page):
    """As GitHub makes them."""
    tokens = parse(page)
    headings = [tokens[index + 1] for index, token in enumerate(tokens) if token.type == "heading_open"]
    texts = ("".join(part.content for part in heading.children) for heading in headings)
    return {re.sub(r"[^\w -]", "", text.lower()).replace(" ", "-") for text in texts}


def broken_links(page):
    for part in (part for token in parse(page) for part in token.children or ()):
        link = unquote(part.attrs.get("href") or part.attrs.get("src") or "")
        if link and not (url := urlsplit(link)).scheme:
            target = page.parent / url.path if url.path else page
            if not target.exists() or (url.fragment and url.fragment not in anchors(target)):
                yield link


def test_every_link_resolves():
    pages = [*ROOT.glob("*.md"), *ROOT.glob("docs/*.md"), ROOT / "data/README.md", ROOT / "fonts/README.md"]
    assert [f"{page.relative_to(ROOT)}: {link}" for page in pages for link in broken_links(page)] == []


def test_a_missing_file_or_heading_is_found(tmp_path):
    page = tmp_path / "a.md"
    text = "# A `run`'s 文\n\n[1](#a-runs-文) [2](a.md#gone) ![3](b.png)\n\n```\n# gone\n[4](c.md)\n```\n"
    page.write_text(text, encoding="utf-8")
    assert list(broken_links(page)) == ["a.md#gone", "b.png"]
