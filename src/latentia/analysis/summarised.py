"""The base of the results of analyses."""

from abc import ABC, abstractmethod

from latentia.estimators.summary import Summary


class Summarised(ABC):
    """A result that prints as its summary, in a terminal and in a notebook."""

    @abstractmethod
    def summary(self) -> Summary:
        """The results in brief, warnings first."""

    def __repr__(self) -> str:
        return repr(self.summary())

    def _repr_html_(self) -> str:
        return self.summary()._repr_html_()
