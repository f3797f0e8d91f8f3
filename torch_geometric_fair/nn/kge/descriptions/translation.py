from torch import Tensor

from torch_geometric_fair.nn.kge.descriptions.base import Defaults, Description


class Translation(Description):
    """What ours and PyG's models share that score ``−‖h + r − t‖``."""

    def defaults(self) -> Defaults:
        # Adagrad moves each channel by about the rate, so this moves a vector by the same length in
        # any number of channels.
        is_l1 = self.p_norm < 2
        lr = min(0.2, (3.2 if is_l1 else 1.0) / self.model.hidden_channels ** (1 / self.p_norm))
        if self._is_bounded:
            return Defaults("self_adversarial", lr, 1.25, 0.1)
        return Defaults("self_adversarial", lr, 5.0, 0.5 if is_l1 else 0.25)

    def federation_margin(self) -> float | None:
        return 3.0 if self.p_norm == 2 and not self._is_bounded else None

    @property
    def _is_bounded(self) -> bool:
        """PyG's has no switch. Its subclasses keep its defaults, whatever their ``forward``."""
        return bool(getattr(self.model, "normalize", True))

    @property
    def translates(self) -> bool:
        return self.model.rel_emb.weight.size(1) == self.model.hidden_channels

    @property
    def p_norm(self) -> float:
        return self.model.p_norm

    def queries(self, anchors: Tensor, relations: Tensor, signs: Tensor) -> Tensor:
        return anchors + signs * self.model.rel_emb(relations)
