"""Embeddings, diversity and FAISS. These modules need the `train` extra."""
