"""A package, so that the app and the browser stop when its last test ends."""
