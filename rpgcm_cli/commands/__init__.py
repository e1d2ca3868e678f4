"""The installed commands, a module each."""
