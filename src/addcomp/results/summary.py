"""What a fit found, in words and tables. The content is built once, and shown as text or as HTML."""

import html
import textwrap
from collections.abc import Iterator
from dataclasses import dataclass, replace
from math import log10, sqrt
from typing import TYPE_CHECKING

import numpy as np

from addcomp.inference.tests import TestResult
from addcomp.inference.uncertainty import Checks, Uncertainty
from addcomp.inputs.factors import level_name
from addcomp.inputs.recipe import counted_rows
from addcomp.results.cuts import rows_beside, sizes
from addcomp.results.model import Curve, Model
from addcomp.tolerances import TINY

if TYPE_CHECKING:
    import pandas as pd

WIDTH = 88
"""Columns at which sentences are wrapped."""

MOST_COEFFICIENTS = 12
"""Coefficients of one term that are listed, as many as the months. Of more, the summary gives their range."""

MOST_CURVES = 4
"""Curves that get a section each. More get a row each."""

KINDS = {
    "flat": "no clear effect: a flat line would do",
    "linear": "a trend, for which a straight line would do",
    "smooth": "a smooth curve",
    "with breaks": "a curve with a break of uncertain place",
}

DIFFERENT = 0.01
"""The p-value below which the effects within and between groups are said to differ."""


@dataclass(frozen=True)
class Section:
    """A heading, (name, value) `facts`, a `table` whose first row is its header, and a closing sentence."""

    heading: str
    facts: tuple[tuple[str, str], ...] = ()
    table: tuple[tuple[str, ...], ...] = ()
    note: str = ""

    def text(self) -> str:
        """Return the section as aligned lines."""
        lines = []
        indent = max((len(name) for name, _ in self.facts), default=0) + 2
        for name, value in self.facts:
            lines += _wrapped(value, name.ljust(indent))
        if self.facts and self.table:
            lines.append("")
        widths = [max(map(len, column)) for column in zip(*self.table, strict=True)]
        for first, *rest in self.table:
            lines.append("  ".join([first.ljust(widths[0]), *map(str.rjust, rest, widths[1:])]))
        lines += _wrapped(self.note, "")
        return "\n".join([self.heading, *(f"  {line}".rstrip() for line in lines)])

    def html(self) -> str:
        """Return the section as HTML, with all text escaped."""
        parts = [f"<h4>{html.escape(self.heading)}</h4>"]
        if self.facts:
            rows = (f"<tr>{_cell('th', name)}{_cell('td', value)}</tr>" for name, value in self.facts)
            parts.append(f"<table>{''.join(rows)}</table>")
        if self.table:
            header, *body = self.table
            rows = (_row("td", row) for row in body)
            parts.append(f"<table><thead>{_row('th', header)}</thead><tbody>{''.join(rows)}</tbody></table>")
        if self.note:
            parts.append(f"<p>{html.escape(self.note)}</p>")
        return "\n".join(parts)


@dataclass(frozen=True, repr=False)
class Summary:
    """A fit's summary. Print it, or leave it as the value of a notebook cell."""

    sections: tuple[Section, ...]

    def __repr__(self) -> str:
        return "\n\n".join(section.text() for section in self.sections)

    def _repr_html_(self) -> str:
        # The two classes stop Jupyter's MathJax from reading text between dollar signs as a formula.
        body = "\n".join(section.html() for section in self.sections)
        return f'<div class="tex2jax_ignore mathjax_ignore">\n{body}\n</div>'


def summarise(
    model: Model, uncertainty: Uncertainty, checks: Checks, coefficients: "pd.DataFrame"
) -> Summary:
    """Gather the sections of a summary."""
    named = (replace(curve, finding=checks.finding(i, curve.finding)) for i, curve in enumerate(model.curves))
    model = replace(model, curves=tuple(named))
    terms = model.layout.terms
    by = terms.target.by
    groups = [""] if by is None else [f"{terms.factor_labels[by]} = {level}" for level in terms.levels[by]]
    sections = [Section(model.schema.formula, tuple(_overview(model)))]
    if len(groups) > MOST_CURVES:
        sections.append(_many_curves(model, checks))
    else:
        for group, curve, tests in zip(groups, model.curves, checks.tests, strict=True):
            heading = f"Component {terms.target.label}" + (group and f" where {group}")
            sections.append(Section(heading, tuple(_found(model, curve)), _tests("curve is", tests)))
    if len(groups) <= MOST_CURVES or terms.target.jumps or terms.target.kinks:
        sections += _cuts(model, uncertainty)
    if checks.equal is not None:
        sections.append(Section("Comparison of the curves", table=_tests("shapes are", (checks.equal,))))
    if model.smooth_edf:
        edfs = ((label, f"{edf:.1f}") for label, edf in model.smooth_edf)
        sections.append(Section("Other smooth terms", table=(("Term", "Effective df"), *edfs)))
    sections += _coefficients(model, coefficients)
    if terms.random:
        sections.append(_random_effects(model))
    if len(checks.inflation[0]) > 1:
        sections.append(_inflation(checks, several=by is not None))
    return Summary(tuple(sections))


def _overview(model: Model) -> Iterator[tuple[str, str]]:
    schema, terms = model.schema, model.layout.terms
    method = "model averaging" if model.method == "average" else "model selection"
    yield (
        "Method",
        method if terms.target.df is None else f"a curve of fixed size; other terms as in {method}",
    )
    if schema.response_is_timed:
        yield "Response", schema.response_label
    yield "Rows used", f"{model.rows:,}"
    if schema.dropped:
        columns = ", ".join(f"{name} ({count:,})" for name, count in schema.missing)
        yield "Rows dropped", f"{schema.dropped:,}, for missing values in {columns}"
    if schema.left_out:
        yield "Left out", schema.left_out
    if model.dropped_terms:
        yield "Terms dropped", f"{', '.join(model.dropped_terms)}: constant, or determined by other terms"
    if terms.absorbed:
        counts = (f"{terms.factor_labels[f]}, {len(terms.levels[f]):,} levels" for f in terms.absorbed)
        redundant = model.groups.redundant
        yield "Absorbed", "; ".join([*counts, *[f"{redundant:,} of all these redundant"] * (redundant > 0)])
    yield from model.family.notes
    yield "Noise", model.noise
    spare = max(model.rows - model.edf, 1.0)
    if model.family.ratio:
        explained = 1 - model.residual_squares / max(model.total_squares, TINY)
        yield (
            "Deviance",
            f"{model.residual_squares:,.6g} on {spare:,.1f} degrees of freedom, {explained:z.1%} explained",
        )
        return
    yield "Residual sd", f"{sqrt(model.residual_squares / spare):.4g} on {spare:,.1f} degrees of freedom"
    if model.total_squares > 0:
        left = model.residual_squares / model.total_squares
        yield "R squared", f"{1 - left:z.3f}, adjusted {1 - left * (model.rows - 1) / spare:z.3f}"


def _found(model: Model, curve: Curve) -> Iterator[tuple[str, str]]:
    finding, variable = curve.finding, model.target
    if not finding.weights:
        yield "Selected", finding.description
    elif finding.breaks:
        places = ", ".join(_place(model, curve, x) for x in finding.breaks)
        count = "a break" if len(finding.breaks) == 1 else f"{len(finding.breaks)} breaks"
        yield "Found", f"a curve with {count}, near {variable} = {places}"
    else:
        sides = "on each side, " * any(cut.given for cut in finding.cuts)
        yield "Found", sides + KINDS.get(finding.description, finding.description)
    if finding.weights:
        yield "Weights", ", ".join(f"{kind} {weight:.0%}" for kind, weight in finding.weights)
    yield "Effective df", f"{finding.edf:z.1f}"
    low, high = (_place(model, curve, x) for x in curve.ends)
    yield "Range", f"{variable} from {low} to {high}, {counted_rows(round(curve.counts.sum()))}"


def _cuts(model: Model, uncertainty: Uncertainty) -> Iterator[Section]:
    terms = model.layout.terms
    levels = [""] if terms.target.by is None else [f"{level}: " for level in terms.levels[terms.target.by]]
    for order, heading in enumerate(("Jumps", "Changes of slope")):
        rows = []
        for index, (level, curve) in enumerate(zip(levels, model.curves, strict=True)):
            for cut, band in sizes(model, uncertainty, index, order):
                place, low, high = (_place(model, curve, x) for x in (cut.place, *cut.interval))
                estimate, lower, upper = (f"{v[0]:z.4g}" for v in (band.estimate, band.lower, band.upper))
                where = f"{level}{place} ({'given' if cut.given else f'{low} to {high}'})"
                rows.append(
                    (where, estimate, f"{lower} to {upper}", *(f"{n:,}" for n in rows_beside(curve, cut)))
                )
        if rows:
            header = f"At {model.target}", "Size", "95% interval", "Rows below", "Rows above"
            yield Section(heading, table=(header, *rows))


def _place(model: Model, curve: Curve, x: float) -> str:
    """Show a value of the target in its own type, to about a thousandth of the range or finer."""
    variable, span = model.layout.terms.target.variables[0], curve.ends[1] - curve.ends[0]
    if model.schema.unit(variable) is None:
        digits = 4 + int(log10(abs(x) / span)) if 0 < span < abs(x) else 4
        return f"{float(f'{x:.{digits}g}'):z.15g}"
    value = model.schema.from_numbers(variable, np.array([x]))[0]
    zone = getattr(value, "tzinfo", None)
    value = value.tz_localize(None) if zone else value
    value = value.round("D" if span > 100 else "min" if span > 0.1 else "s" if span > 1e-3 else "us")
    return f"{level_name(value)} {zone or ''}".rstrip()


def _tests(subject: str, tests: tuple[TestResult, ...]) -> tuple[tuple[str, ...], ...]:
    rows = ((f"{subject} {t.hypothesis}", f"{t.statistic:.4g}", str(t.df), _pvalue(t.pvalue)) for t in tests)
    return ("Test", "F", "df", "p-value"), *rows


def _many_curves(model: Model, checks: Checks) -> Section:
    terms = model.layout.terms
    assert terms.target.by is not None
    tested = (f"p, {test.hypothesis}" for test in checks.tests[0])
    table = [(terms.factor_labels[terms.target.by], "Rows", "Found", "Effective df", *tested)]
    for level, curve, tests in zip(terms.levels[terms.target.by], model.curves, checks.tests, strict=True):
        found = (f"{curve.counts.sum():,.0f}", curve.finding.description, f"{curve.finding.edf:z.1f}")
        table.append((level, *found, *(_pvalue(test.pvalue) for test in tests)))
    return Section(f"Components {terms.target.label}", table=tuple(table))


def _coefficients(model: Model, table: "pd.DataFrame") -> Iterator[Section]:
    term_of = {name: term.label for term in model.layout.terms.parametric for name in term.names}
    listed: list[tuple[str, ...]] = []
    counted = []
    for label, own in table.groupby([term_of.get(name, name) for name in table.index], sort=False):
        if len(own) > MOST_COEFFICIENTS:
            spread = (f"{value:z.4g}" for value in own["estimate"].quantile([0, 0.5, 1]))
            counted.append((str(label), f"{len(own):,}", *spread))
            continue
        for name, estimate, se, statistic, pvalue in own.itertuples():
            listed.append((name, f"{estimate:z.4g}", f"{se:.4g}", f"{statistic:z.3g}", _pvalue(pvalue)))
    if listed:
        yield Section("Parametric terms", table=(("Term", "Estimate", "Std. error", "t", "p-value"), *listed))
    if counted:
        header, note = (
            ("Term", "Coefficients", "Lowest", "Median", "Highest"),
            "fit.coefficients has them all.",
        )
        yield Section("Terms with many levels", table=(header, *counted), note=note)


def _random_effects(model: Model) -> Section:
    terms = model.layout.terms
    counts = {terms.factor_labels[term.factor]: len(terms.levels[term.factor]) for term in terms.random}
    rows = [("Effect", "Groups", "Variance", "Std. dev.", "Correlation")]
    for group, name, other, variance, sd, correlation in model.groups.variances(terms).to_numpy().tolist():
        if other:
            rows.append((f"{group}: {name} with {other}", "", "", "", f"{correlation:z.3f}"))
        else:
            rows.append((f"{group}: {name}", f"{counts[group]:,}", f"{variance:.4g}", f"{sd:.4g}", ""))
    if not model.family.ratio:
        rows.append(("Noise", "", f"{model.sigma2:.4g}", f"{sqrt(model.sigma2):.4g}", ""))
    notes = [
        f"The effect of {model.target} differs within and between the groups of {each.group}: the slope "
        f"between them is {'higher' if each.estimate > 0 else 'lower'} by {abs(each.estimate):.3g} (standard "
        f"error {each.se:.3g}, p-value {_pvalue(each.pvalue)}). The curve mixes the two. For the effect "
        f"within groups, absorb them: | {each.group}."
        for each in model.groups.contrasts
        if each.pvalue < DIFFERENT
    ]
    table = tuple(row if any(row[-1] for row in rows[1:]) else row[:-1] for row in rows)
    return Section("Random effects", table=table, note=" ".join(notes))


def _inflation(checks: Checks, *, several: bool) -> Section:
    largest: dict[str, float] = {}
    for table in checks.inflation:
        for term, factor in table:
            largest[term] = max(factor, largest.get(term, 1.0))
    total = max(table[-1][1] for table in checks.inflation)
    if total < 1.5:
        note = "The other terms say little about the target, so adjusting for them costs little precision."
    else:
        note = (
            f"The other terms partly predict the target, so adjusting for them makes the band up to "
            f"{sqrt(total):,.1f} times as wide as it would be if they were unrelated to it."
        )
    if total > 10:
        note += " The data can hardly tell their effects from the target's."
    rows = ((term, f"{factor:,.2f}") for term, factor in largest.items())
    heading = "Variance inflation" + ", the largest over the curves" * several
    return Section(heading, table=(("Term", "Factor"), *rows), note=note)


def _pvalue(value: float) -> str:
    return "< 1e-16" if value < 1e-16 else f"{value:.2g}"


def _wrapped(text: str, start: str) -> list[str]:
    return textwrap.wrap(
        text,
        WIDTH,
        initial_indent=start,
        subsequent_indent=" " * len(start),
        break_long_words=False,
        break_on_hyphens=False,
    )


def _cell(tag: str, text: str, align: str = "left") -> str:
    return f'<{tag} style="text-align: {align}">{html.escape(text)}</{tag}>'


def _row(tag: str, row: tuple[str, ...]) -> str:
    return f"<tr>{_cell(tag, row[0])}{''.join(_cell(tag, text, 'right') for text in row[1:])}</tr>"
