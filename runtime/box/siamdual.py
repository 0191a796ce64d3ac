"""The dual-branch Siamese tracker: a fixed template at three scales, and two responses weighed by their quality."""

import numpy as np

from runtime.box.matcher import Matcher, Response
from runtime.box.trust import Thresholds

SCALES = (1.0, 0.9745, 1.0375)
SCALE_PENALTY, SCALE_RATE = 0.9745, 0.59  # as in SiamFC
BRANCHES = ("appearance", "semantic")


def apce(response: np.ndarray) -> float:
    """Average peak-to-correlation energy: high for one sharp peak on a quiet map."""
    lifted = response - response.min()
    return float(lifted.max() ** 2 / max(np.square(lifted).mean(), 1e-12))


def appearance_weight(appearance: np.ndarray, semantic: np.ndarray) -> float:
    """The paper's lambda, from one response map of each branch."""
    first, second = (float(each.max()) * apce(each) for each in (appearance, semantic))
    return first / (first + second) if first + second else 0.5


class SiamDualMatcher(Matcher):
    thresholds = Thresholds(
        keep=0.22, keep_share=0.6, regain=0.28, regain_share=0.48, possible_share=0.4, usual=0.5, window=0.5
    )
    gate_threshold = 0.9  # a fixed template loses a target whose box has fallen behind its size

    def start(self, frame: np.ndarray, centre: np.ndarray, size: np.ndarray) -> None:
        # Scaling the template once does the work of scaling every search crop, at a third of the cost.
        for slot, scale in enumerate(SCALES):
            window = self.window(centre, size / scale)
            self._see(window.cut(frame))
            for branch in BRANCHES:
                self._keep(f"{branch}_template", self._maps[f"{branch}_template"], slot, len(SCALES))
            if slot == 0:
                self._describe(window.box(centre, size))
        # The whole template must fit into the crop, so its responses cover only the middle.
        response = self.look(window.cut(frame))
        self._span = (len(response.scores) - 1) * response.stride

    def look(self, image: np.ndarray) -> Response:
        self._see(image)
        inputs = {branch: self._maps[branch] for branch in BRANCHES}
        inputs |= {f"{branch}_template": self._rings[f"{branch}_template"] for branch in BRANCHES}
        appearance, semantic = self._backend.fetch(self._backend.run("locate", inputs)["responses"])
        weight = self._options.appearance_weight
        weight = appearance_weight(appearance[0], semantic[0]) if weight is None else weight
        fused = weight * appearance + (1 - weight) * semantic  # [scales, rows, columns]
        best = int((fused.max((1, 2)) * [1, SCALE_PENALTY, SCALE_PENALTY]).argmax())
        return Response(fused[best], self._settings["stride"], 1 + SCALE_RATE * (SCALES[best] - 1))
