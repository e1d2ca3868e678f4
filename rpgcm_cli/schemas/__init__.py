"""The type and range of every config key. These import nothing heavy, so a typo is answered at once."""
