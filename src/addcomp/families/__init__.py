"""Responses that are not continuous: a class for each family, and the reweighting that fits them all."""

from addcomp.errors import AddcompError
from addcomp.families.binomial import Binomial, QuasiBinomial
from addcomp.families.cox import Cox
from addcomp.families.family import Family
from addcomp.families.gamma import Gamma
from addcomp.families.negbin import NegativeBinomial
from addcomp.families.poisson import Poisson, QuasiPoisson

FAMILIES: dict[str, Family] = {
    family.name: family
    for family in (Binomial(), Poisson(), NegativeBinomial(), Gamma(), Cox(), QuasiBinomial(), QuasiPoisson())
}


def family_named(name: object) -> Family | None:
    """Return the family that a user's `name` stands for, or None for least squares."""
    if not isinstance(name, str) or name.lower() not in ("gaussian", *FAMILIES):
        raise AddcompError(f"family must be 'gaussian', {', '.join(map(repr, FAMILIES))}, not {name!r}.")
    return FAMILIES.get(name.lower())
