"""Labelled data: the file readers, the input schema and the validation split."""
