"""From the JSON of an older file to that of `VERSION`, one version at a time.

A step edits the plain tree in place and uses none of the package's classes, so once released it never
changes. It need not check what it moves: the schema checks the result.
"""

from collections.abc import Callable
from typing import Any

Tree = dict[str, Any]


def _rename(node: Tree, **new_names: str) -> None:
    for old, new in new_names.items():
        node[new] = node.pop(old)


def _basis_from_1(basis: Tree) -> None:
    """Keep the definition of a basis, and drop the table of its polynomials."""
    stride, size, cells = basis.pop("stride"), basis.pop("size"), basis.pop("local")["shape"][0]
    basis["degree"] = None if size > stride * cells else stride - 1


def _functions_from_1(functions: Tree) -> None:
    _rename(functions, parts="sum")
    for part in functions["sum"]:
        _basis_from_1(part["basis"])


def _inputs_from_1(inputs: Tree) -> None:
    _rename(inputs, response_label="response", recipe="variables", crossed="crossed_levels")
    _rename(inputs, matrix="matrix_columns", dropped="rows_dropped", missing="rows_missing")
    recipe, terms = inputs["variables"], inputs["terms"]
    terms["absorbed"] = [] if terms["absorbed"] is None else [terms["absorbed"]]
    roles = [recipe[role] for role in ("response", "weights", "groups", "order") if recipe[role]]
    for variable in (*recipe["numeric"], *recipe["factors"], *recipe["offsets"], *roles):
        _rename(variable, source="expression")


def _from_1(fit: Tree) -> None:
    model, uncertainty = fit["model"], fit["uncertainty"]
    _rename(model, schema="inputs", layout="design", others="coefficients")
    _rename(model, effects="absorbed_effects", dropped_terms="terms_dropped")
    _inputs_from_1(model["inputs"])
    del model["design"]["terms"]
    _rename(model["design"], units="parametric_units", response="response_units")
    for bases in model["design"]["bases"]:
        for basis in bases:
            _basis_from_1(basis)
    for curve in model["curves"]:
        _rename(curve, ends="range", counts="cell_rows")
        _functions_from_1(curve["function"])
    _rename(uncertainty, spreads="covariance_factors", offsets="group_levels", degrees="df")
    for factor in uncertainty["covariance_factors"]:
        _rename(factor, offset="level")
        for functions in (factor["shared"], *factor["own"]):
            _functions_from_1(functions)


STEPS: tuple[Callable[[Tree], None], ...] = (_from_1,)
"""The step from version 1, then that from version 2, and so on."""

VERSION = 1 + len(STEPS)


def migrate(fit: Tree, version: int) -> None:
    """Bring the tree of a file of `version` up to date."""
    for step in STEPS[version - 1 :]:
        step(fit)
