"""Reading users' files, fetching assets, and the cache."""
