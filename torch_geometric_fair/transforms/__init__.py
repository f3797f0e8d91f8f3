from torch_geometric_fair.transforms.random_walk_cooccurrence import RandomWalkCooccurrence

__all__ = ["RandomWalkCooccurrence"]
