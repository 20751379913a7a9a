"""Random search, the baseline that the other searches have to beat."""

import numpy as np

from tuner.arguments import checked_seed
from tuner.search.base import CountedSearch
from tuner.space import Params, Space


class RandomSearch(CountedSearch):
    def __init__(self, space: Space, seed: int, trials: int) -> None:
        super().__init__(space, trials)
        # NumPy keeps RandomState's stream the same in every release, so a study always resumes.
        self._random = np.random.RandomState(checked_seed(seed))

    def _propose(self) -> Params:
        return self._space.decode(self._random.random_sample(len(self._space.free)).tolist())
