"""`partial_fit`, for the methods whose maps can grow."""

import copy
from abc import abstractmethod
from typing import Any, ClassVar, Self

from lowdim.core.errors import ParameterError
from lowdim.core.remote import is_remote, refuse_to_gather
from lowdim.core.types import Array
from lowdim.core.validation import check_input
from lowdim.methods.base import Embedding
from lowdim.runtime.backend import backend_for, in_host_memory
from lowdim.runtime.parallel import execution_context


class Growing(Embedding):
    """An embedding to which rows can be added."""

    _GROWS_IN_PLACE: ClassVar[bool] = False  # whether `_grow` changes the earlier model's arrays

    @abstractmethod
    def _grow(self, earlier: Self, y: Any) -> Array:
        """Return the coordinates of all points, and set the fitted attributes anew.

        This is a shallow copy of the model `earlier`, but for its points, which are two or more.
        """

    def partial_fit(self, X: Any, y: Any = None) -> Self:
        """Add rows to the map. `embedding_` then covers all rows so far, in the order given.

        Unlike `transform`, it gives a new group of rows room of its own, and the earlier rows may
        move. A call that fails changes nothing. On an unfitted estimator it is `fit`.

        Parameters
        ----------
        X : array, sparse matrix or data frame of shape (n_new, n_features)
            More rows of features. Precomputed distances cannot be added.
        y : array of shape (n_new,) or (n_new, n_targets), or None, default=None
            Their targets, for a supervised UMAP. Other methods ignore it.

        Returns
        -------
        self : object
            The fitted estimator.

        Examples
        --------
        >>> from lowdim import UMAP
        >>> from sklearn.datasets import load_digits
        >>> X = load_digits().data
        >>> UMAP().fit(X[:500]).partial_fit(X[500:550]).embedding_.shape
        (550, 2)
        """
        if not hasattr(self, "embedding_"):
            return self.fit(X, y)
        self._check_can_grow()
        if is_remote(X):
            refuse_to_gather("partial_fit")
        with execution_context(self.n_jobs, self.verbose):
            data = check_input(in_host_memory(X))
            self._points.check_new(data, type(self).__name__)
            draft = copy.copy(self)
            draft._backend = backend_for(X, self.device)
            draft._nearest = self._nearest.with_points(self._points.extended(data))
            several = len(draft._points) > 1
            draft._keep(draft._grow(self, in_host_memory(y)) if several else self._coordinates)
        self.__dict__ = draft.__dict__
        return self

    def _check_can_grow(self) -> None:
        if self._points.is_precomputed:
            raise ParameterError("Adding rows needs their features, not metric='precomputed'.")
