"""Fine-tuning any encoder to classify texts, choose options, find spans and restore punctuation."""
