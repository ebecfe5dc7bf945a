"""A training's whole state between two epochs, saved often enough to matter and seldom enough to be cheap."""

import json
import time
from dataclasses import dataclass, field
from pathlib import Path

from torch import Tensor, nn

from teabench.backend.weights import load_tensors, save_tensors
from teabench.errors import TeabenchError
from teabench.results.store import metadata_of
from teabench.results.training import Epoch, Tuning
from teabench.training.optimise import Optimiser

FORMAT = "1"
_COST_SHARE = 0.03
"""A checkpoint is due when writing it would take at most this share of the time since the last."""
_ASSUMED_BYTES_PER_SECOND = 300e6


@dataclass
class History:
    curve: list[Epoch] = field(default_factory=list)
    best_epoch: int = 0
    best: dict[str, Tensor] = field(default_factory=dict)
    seconds: float = 0.0


def stored_tuning(path: Path, key: str) -> Tuning | None:
    """How an interrupted run came by its rate, so that it does not search again."""
    metadata = metadata_of(path)
    return (
        Tuning.model_validate_json(metadata["tuning"]) if metadata.get("key") == key and "tuning" in metadata else None
    )


class Checkpoint:
    """Random state is not part of it, because the loop seeds each epoch afresh."""

    def __init__(self, path: Path, key: str, tuning: Tuning, network: nn.Module, optimiser: Optimiser) -> None:
        self.path, self.key, self.tuning, self.optimiser = path, key, tuning, optimiser
        self.modules = {"network": network} | ({"average": optimiser.kept} if optimiser.recipe.ema else {})
        self._cost: float | None = None
        self._last = time.perf_counter()

    def save_if_due(self, history: History) -> bool:
        parts = {name: module.state_dict() for name, module in self.modules.items()}
        parts |= {"optimiser": self.optimiser.tensors(), "best": history.best}
        tensors = {f"{part}/{name}": tensor for part in parts for name, tensor in parts[part].items()}
        cost = self._cost or sum(tensor.nbytes for tensor in tensors.values()) / _ASSUMED_BYTES_PER_SECOND
        start = time.perf_counter()
        if cost > _COST_SHARE * (start - self._last):
            return False
        state = {
            "curve": [epoch.model_dump() for epoch in history.curve],
            "best_epoch": history.best_epoch,
            "seconds": history.seconds,
            "scaler": self.optimiser.scaler.state_dict(),
        }
        facts = {"format": FORMAT, "key": self.key, "state": json.dumps(state), "tuning": self.tuning.model_dump_json()}
        save_tensors(self.path, tensors, facts)
        self._last = time.perf_counter()
        self._cost = self._last - start
        return True

    def restore(self) -> History:
        """Load the saved state into the network and optimiser. Raises if it is damaged or another run's."""
        tensors, metadata = load_tensors(self.path)
        if (metadata.get("format"), metadata.get("key")) != (FORMAT, self.key):
            raise TeabenchError(f"{self.path} is from other data, settings or code.")

        def part(name: str) -> dict[str, Tensor]:
            return {key.partition("/")[2]: t.clone() for key, t in tensors.items() if key.startswith(name + "/")}

        for name, module in self.modules.items():
            module.load_state_dict(part(name))
        self.optimiser.restore(part("optimiser"))
        state = json.loads(metadata["state"])
        self.optimiser.scaler.load_state_dict(state["scaler"])
        curve = [Epoch(**epoch) for epoch in state["curve"]]
        return History(curve, state["best_epoch"], part("best"), state["seconds"])
