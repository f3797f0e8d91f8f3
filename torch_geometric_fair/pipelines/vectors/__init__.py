"""The jobs on embeddings that are trained already."""
