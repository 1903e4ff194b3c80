"""A plan, and what happened when it ran, as one web page."""

from __future__ import annotations

from engine.plan.fragment import Fragment
from engine.plan.profile import QueryProfile
from engine.session import Session


def profile_of(session: Session, fragments: list[Fragment]) -> QueryProfile:
    """Run a plan, and drop its rows."""
    execution = session.cluster.execute(fragments, session.settings)
    for _ in execution.batches():
        pass
    return execution.profile
