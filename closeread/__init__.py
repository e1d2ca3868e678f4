"""Multiple-choice questions on texts, apart from any model that answers them."""
