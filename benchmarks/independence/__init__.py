"""The independence penalty, as a term in the loss of a training."""
