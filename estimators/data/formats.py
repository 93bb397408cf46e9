"""The client's name for a table's header options. Formats are in `runtime`, since jobs make tables too."""

from estimators.runtime.formats import PromoteHeadersBehavior as PromoteHeadersBehavior
