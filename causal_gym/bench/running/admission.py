"""Which stored runs are an agent's own. Those of other code, or under another tolerance, keep a label of their own.

An agent also counts as changed if a setting that is an object has changed, or if its `behaviour_version` has risen.
Data that differ in every process, such as a clock's reading kept in a module, look like a change every time.
"""

import itertools
from collections.abc import Callable, Sequence
from dataclasses import replace

from causal_gym.bench.old_stores import adopted, is_verified, presumed
from causal_gym.bench.request.entrants import Applicant, Entrant


def admit(
    applicants: Sequence[Applicant], stored: Sequence[Entrant], is_complete: Callable[[str], bool]
) -> tuple[list[Entrant], list[str]]:
    """Each applicant's place, and notes for the user. `stored` holds the entrants that have finished runs."""
    places: dict[int, Entrant] = {}
    notes = []
    # Those that resume go first, so that a newcomer cannot take their labels. Among them, the verified go first.
    for must_verify, (position, applicant) in itertools.product((True, False), enumerate(applicants)):
        if position in places:
            continue
        label, taken = applicant.entrant.label, {place.label for place in places.values()}
        namesakes = [old for old in stored if old.naming.first_label() == label and old.label not in taken]
        if must_verify:
            candidates = [old for old in namesakes if is_verified(old, applicant)]
        else:
            rivals = sum(each.entrant.label == label for i, each in enumerate(applicants) if i not in places)
            candidates = presumed(namesakes, applicant, rivals)
        if own := _own_place(applicant, candidates, is_complete):
            places[position] = own
            if own.tolerance != applicant.entrant.tolerance:
                notes.append(f"the stored runs of {own.label} keep their grades, by epsilon {own.tolerance:g}")
            if applicant.player.kind is None and not must_verify:
                notes.append(f"{own.label} was stored with no usable record of its code, and is taken to be unchanged")
    for position, applicant in enumerate(applicants):
        if position in places:
            continue
        wanted, holders = applicant.entrant, {each.label: each for each in [*stored, *places.values()]}
        naming = wanted.naming
        while naming.label() in holders:
            naming = replace(naming, variant=naming.variant + 1)
        if naming.variant > 1:
            reason = _difference(holders[replace(naming, variant=naming.variant - 1).label()], wanted, stored)
            notes.append(f"{wanted.label} {reason}, so it runs afresh as {naming.label()}. Other runs are kept")
        places[position] = replace(wanted, label=naming.label(), naming=naming)
    return [places[position] for position in range(len(applicants))], notes


def _own_place(
    applicant: Applicant, candidates: Sequence[Entrant], is_complete: Callable[[str], bool]
) -> Entrant | None:
    """Runs that were graded by another tolerance keep their grades, so none can be added to them."""
    wanted = applicant.entrant
    same = [
        adopted(old, applicant) for old in candidates if (old.version, old.passed) == (wanted.version, wanted.passed)
    ]
    usable = [old for old in same if old.tolerance == wanted.tolerance]
    usable = usable or [old for old in same if is_complete(old.label)]
    return usable[0] if usable else None


def _difference(holder: Entrant, wanted: Entrant, stored: Sequence[Entrant]) -> str:
    if holder.label not in {each.label for each in stored}:
        return "is the label of another agent here"
    if holder.code not in (None, wanted.code):
        return "has changed, in its code or a setting's value, since its runs were stored"
    if holder.version != wanted.version:
        return "has changed in this release since its runs were stored"
    return "has runs stored under another epsilon or delta"
