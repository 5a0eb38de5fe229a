"""An estimator together with the steps that lead to it from a table's cells."""

from collections.abc import Callable, Sequence
from dataclasses import dataclass
from typing import Any

import numpy as np

from lowdim.core.errors import InputError
from lowdim.core.remote import is_remote
from lowdim.core.text import listed
from lowdim.core.types import Array
from lowdim.core.validation import check_input
from lowdim.methods.base import Embedding
from lowdim.preprocessing.block import numbered, typed_block
from lowdim.preprocessing.preparation import Preparation
from lowdim.runtime.parallel import execution_context


@dataclass(frozen=True, eq=False)
class TableModel:
    """A fitted estimator with the steps that lead to it from a table's columns.

    `lowdim embed --save-model` saves one, and `lowdim.load` returns it. Its methods take rows as
    the table had them. A frame's columns are found by name, among any others. An array must hold
    just `columns`.

    Attributes
    ----------
    estimator : estimator
        Fitted on the chosen columns, after any scaling and PCA.
    preparation : Preparation
        The fitted treatment of missing values, the scales and the principal axes.
    carried : tuple of str
        The fitted table's other columns.
    columns : tuple of str
        The columns that are embedded, in order.
    embedding_ : ndarray of shape (n_rows, n_components)
        The positions of the rows that were fitted.

    Examples
    --------
    >>> import lowdim
    >>> X = np.random.default_rng(0).random((50, 3))
    >>> model = TableModel.from_model(lowdim.ClassicalMDS().fit(X))
    >>> model.columns, model.transform(X[:5]).shape
    (('column1', 'column2', 'column3'), (5, 2))
    """

    estimator: Embedding
    preparation: Preparation
    carried: tuple[str, ...] = ()

    @classmethod
    def from_model(cls, model: "Embedding | TableModel") -> "TableModel":
        """Wrap an estimator that was fitted in Python, and so takes its columns as they are.

        Parameters
        ----------
        model : fitted estimator or TableModel
            What `lowdim.load` returned, for example.

        Returns
        -------
        TableModel
            `model` itself, if it is one already.
        """
        if isinstance(model, TableModel):
            return model
        named = hasattr(model, "feature_names_in_")
        names = model.feature_names_in_ if named else numbered(model.n_features_in_)
        return cls(model, Preparation(tuple(names), named))

    @property
    def columns(self) -> tuple[str, ...]:
        return self.preparation.columns

    @property
    def embedding_(self) -> Array:
        return self.estimator.embedding_

    def transform(self, X: Any) -> Array:
        """Place new rows in the map.

        Parameters
        ----------
        X : array, sparse matrix or data frame
            New rows, before any scaling or PCA.

        Returns
        -------
        ndarray of shape (n_rows, n_components)
            Their coordinates. After `--missing drop`, a row with a missing value gets NaN.
        """
        return self._applied(self.estimator.transform, X, self.embedding_.shape[1:])

    def novelty(self, X: Any) -> Array:
        """Measure how far new rows lie from the fitted ones, by the estimator's `novelty`.

        Parameters
        ----------
        X : array, sparse matrix or data frame
            New rows, before any scaling or PCA.

        Returns
        -------
        ndarray of shape (n_rows,)
            0 for a fitted row, and above 1 for one unlike them. NaN where `transform` gives NaN.
        """
        return self._applied(self.estimator.novelty, X, ())

    def check_has_columns(self, names: Sequence[str], owner: str) -> None:
        """Raise an `InputError` if a table lacks any of `columns`.

        Parameters
        ----------
        names : sequence of str
            The table's columns.
        owner : str
            What the message calls the table.
        """
        present = set(names)
        if absent := [name for name in self.columns if name not in present]:
            raise InputError(f"{owner} lacks columns that the model needs: {listed(absent)}.")

    def _applied(self, method: Callable[[Any], Array], X: Any, shape: tuple[int, ...]) -> Array:
        """Prepare X and apply `method`, whose results have this `shape`. Dropped rows get NaN."""
        if is_remote(X):
            raise InputError(
                "A model from the command takes no Dask collection. Pass it one partition at a "
                "time, or use lowdim transform with --scheduler."
            )
        if self.preparation.named and hasattr(X, "columns"):
            labels = {str(label).strip(): label for label in X.columns}
            self.check_has_columns(list(labels), "X")
            X = X[[labels[name] for name in self.columns]]
        values = check_input(X).values
        if values.shape[1] != len(self.columns):
            raise InputError(
                f"X has {values.shape[1]} columns, and the model needs these "
                f"{len(self.columns)}: {listed(self.columns)}."
            )
        block = typed_block(values, self.columns, {}, -1)  # Python counts rows from 0
        with execution_context(self.estimator.n_jobs):
            rows, kept = self.preparation.apply(block, "X", "Drop or fill it first.")
        out = np.full((len(block), *shape), np.nan)
        if kept.any():
            out[kept] = method(rows)
        return out
