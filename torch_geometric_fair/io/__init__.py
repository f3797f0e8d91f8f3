"""Private: files to tensors and back."""
