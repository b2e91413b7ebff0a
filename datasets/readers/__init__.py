"""Readers for data files: one module for each format, and the entry points that select one.

`labelled` reads data for training and evaluation, and `text_samples` and `feature_samples`
read it for prediction.
"""
