"""Pickles and imports may name the header modes by this module."""

from estimators.runtime.formats import PromoteHeadersBehavior as PromoteHeadersBehavior
