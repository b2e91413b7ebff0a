"""Text as symbol codes: alphabets, scripts and nucleotides."""
