"""One owner on a machine of its own. It needs the extra ``[federated]``."""
