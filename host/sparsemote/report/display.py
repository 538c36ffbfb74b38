"""How a result shows itself in a notebook."""

from functools import singledispatch

from sparsemote.report.page import render_part


@singledispatch
def page_of(result: object, title: str) -> str:
    """The report of a result, or nothing if it has none. The module that makes a page registers it here."""
    return ""


class Displayed:
    def headlines(self) -> list[tuple[str, str]]:
        """The main figures, each with its name."""
        raise NotImplementedError

    def _repr_html_(self) -> str:
        """The headlines stand outside the report's frame, which a viewer that runs no scripts leaves out."""
        return render_part("notebook.html", headlines=self.headlines(), page=page_of(self, type(self).__name__))
