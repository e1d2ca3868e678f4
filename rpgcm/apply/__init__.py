"""A trained model at work: predict, annotate and search. See docs/books.md."""
