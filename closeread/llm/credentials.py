"""The API key, and keeping it out of everything that is shown or saved."""

import os
import re
from urllib.parse import urlsplit

from runkit.errors import UserError

_SHORTEST_SECRET = 8  # a shorter key is a placeholder, such as "EMPTY" or "x", and a reply may well spell it


def read_key(variable: str) -> str:
    """Empty where the variable is unset, as it may be for a local server."""
    if variable not in os.environ and not re.fullmatch("[A-Z_][A-Z0-9_]*", variable):
        raise UserError("llm.api_key_env: give the name of an environment variable, never the key itself")
    key = os.environ.get(variable, "").strip()
    if not re.fullmatch(r"[!#-&(-\[\]-~]*", key):  # an error would show these escaped, and so unhidden
        raise UserError(f"${variable} holds a space, quote, backslash or non-ASCII character: set it again")
    return key


def hide(text: str, key: str) -> str:
    return text.replace(key, "[key]") if len(key) >= _SHORTEST_SECRET else text


def hide_so_far(text: str, key: str) -> str:
    """For a text that will go on: an end that may be the start of the key is held back."""
    text = hide(text, key)
    sizes = range(len(key) - 1, 0, -1) if len(key) >= _SHORTEST_SECRET else ()
    return text.removesuffix(next((key[:size] for size in sizes if text.endswith(key[:size])), ""))


def checked_url(url: str, key: str) -> str:
    """No error quotes the address, since it may hold a secret."""
    if re.search("[@?#]", url) or hide(url, key) != url:
        raise UserError(
            "llm.base_url: may hold no user, password, key or query: "
            "put the key in the environment variable that llm.api_key_env names"
        )
    try:
        parts = urlsplit(url)
        whole = parts.scheme in ("http", "https") and parts.hostname and parts.port != 0
    except ValueError:
        whole = False
    if not whole or re.search(r"\s", url):
        raise UserError("llm.base_url: must be an address such as http://localhost:8000/v1")
    return url.rstrip("/")
