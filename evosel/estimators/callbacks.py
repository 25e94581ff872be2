"""Reports a search to scikit-learn's callbacks, which came in its release 1.9."""

from collections.abc import Callable, Mapping
from typing import Any

try:
    from sklearn.callback import CallbackSupportMixin, with_callbacks
except ImportError:

    class CallbackSupportMixin:  # type: ignore[no-redef]
        def _init_callback_context(self, max_subtasks: None) -> None:
            return None

    def with_callbacks(fit: Any) -> Any:
        return fit


__all__ = ["CallbackSupportMixin", "FitReport", "with_callbacks"]


class FitReport:
    """Tells the callbacks of one `fit` that it began, of each generation, and that it ended.

    Args:
        estimator, X, y: what is being fitted, and on what.
        metadata: for each hook's name, the fit parameters that are routed to it.
    """

    def __init__(self, estimator: Any, X: Any, y: Any, metadata: Mapping[str, Any]) -> None:
        self._context = estimator._init_callback_context(max_subtasks=None)
        task = {"estimator": estimator, "X": X, "y": y}
        self._begin = task | {"metadata": metadata.get("on_fit_task_begin")}
        self._end = task | {"metadata": metadata.get("on_fit_task_end")}
        if self._context is not None:
            self._context.call_on_fit_task_begin(**self._begin)

    def generation(self, attributes: Callable[[], dict[str, Any]] | None) -> bool:
        """Report a generation, and say whether a callback wants the search to stop.

        `attributes` gives the estimator's as fitted so far. It is called only if a callback asks.
        """
        if self._context is None:
            return False
        task = self._context.subcontext(task_name="generation")
        task.call_on_fit_task_begin(**self._begin)
        return task.call_on_fit_task_end(**self._end, reconstruction_attributes=attributes)

    def end(self) -> None:
        if self._context is not None:
            self._context.call_on_fit_task_end(**self._end, reconstruction_attributes={})
