"""Absorbed factors and random effects: speed beside fixest and bam, and coverage on simulated panels.

    python benchmarks/panels.py workers [FRACTION]    # 5 million rows, 500,000 workers, 50,000 firms
    python benchmarks/panels.py patients [FRACTION]   # 100,000 rows, 2,000 random intercepts
    python benchmarks/panels.py coverage [DRAWS]

Each timed fit runs in a process of its own, whose peak memory includes the data. Needs Linux, and R with
fixest and mgcv.
"""

import json
import subprocess
import sys
import tempfile
import time
from pathlib import Path

import numpy as np
import pandas as pd
from tables import show
from timing import duration, megabytes, print_table

import addcomp

YEARS = 10

MARKETS = {
    "a new firm every year": (1.0, 1.0),
    "15% move a year, anywhere": (0.15, 1.0),
    "15% move a year, 2% of them between regions": (0.15, 0.02),
}
"""The yearly chance of a move, and the share of moves that leave a region of about 500 firms."""

R_FITS = {
    "fixest": """fixest::setFixest_nthreads(parallel::detectCores())
        call <- quote(fixest::feols(y ~ splines::bs(x, df = 10) | worker + firm, d, "iid", notes = FALSE))""",
    "bam": """d$id <- factor(d$id); loadNamespace("mgcv")
        call <- quote(mgcv::bam(y ~ s(x) + s(id, bs = "re"), data = d, discrete = TRUE, nthreads = 2))""",
}


def workers(fraction, moving, far):
    """Return ten years of each worker. Firms differ in size, and the exposure follows both effects."""
    rng, people, firms = np.random.default_rng(0), int(500_000 * fraction), int(50_000 * fraction)
    sizes = rng.lognormal(0, 1, firms).cumsum()
    regions = max(firms // 500, 1)
    region, firm = rng.integers(regions, size=people), np.empty((people, YEARS), np.int32)
    for year in range(YEARS):
        moves = rng.uniform(size=people) < (moving if year else 1)
        region = np.where(
            moves & (rng.uniform(size=people) < far), rng.integers(regions, size=people), region
        )
        drawn = sizes.searchsorted((region + rng.uniform(size=people)) / regions * sizes[-1])
        firm[:, year] = np.where(moves, drawn, firm[:, year - 1])
    worker, firm = np.repeat(np.arange(people, dtype=np.int32), YEARS), firm.ravel()
    effects = rng.normal(size=people)[worker] + rng.normal(size=firms)[firm]
    x = (effects + rng.normal(size=len(worker))) / 2
    return {"y": np.sin(2 * x) + effects + rng.normal(size=len(x)), "x": x, "worker": worker, "firm": firm}


def patients(fraction):
    """Return about 50 visits of each patient."""
    rng, rows, groups = np.random.default_rng(0), int(100_000 * fraction), int(2000 * fraction)
    patient = rng.integers(groups, size=rows, dtype=np.int32)
    x = (rng.normal(size=groups)[patient] + rng.normal(size=rows)) / 2
    return {
        "y": np.sin(2 * x) + rng.normal(size=groups)[patient] + rng.normal(size=rows),
        "x": x,
        "id": patient,
    }


def timed_fit(formula, folder):
    """Print the seconds, peak bytes and error of one fit to the columns in `folder`."""
    data = pd.DataFrame({path.stem: np.fromfile(path, path.suffix[1:]) for path in Path(folder).iterdir()})
    addcomp.fit(formula, data.head(5000) % 40).curve()  # Imports are not timed, as in R.
    start = time.perf_counter()
    fit = addcomp.fit(formula, data)
    curve = fit.curve(np.linspace(-1.5, 1.5, 31), reference=0)
    seconds, error = time.perf_counter() - start, np.abs(curve.estimate - np.sin(2 * curve.x)).max()
    print(json.dumps([seconds, 1024 * int(peak_kilobytes()), error]))


def peak_kilobytes():
    return Path("/proc/self/status").read_text().partition("VmHWM:")[2].split()[0]


def race(columns, formulas, peer):
    """Return a row for each formula, and one for the peer."""
    with tempfile.TemporaryDirectory() as folder:
        for name, values in columns.items():
            values.tofile(Path(folder, f"{name}.{values.dtype}"))
        script = f"""paths <- list.files("{folder}", full.names = TRUE)
            read <- function(p) readBin(p, if (endsWith(p, "int32")) "integer" else "double", {len(values)})
            d <- list2DF(setNames(lapply(paths, read), tools::file_path_sans_ext(basename(paths))))
            {R_FITS[peer]}
            seconds <- system.time(eval(call))[["elapsed"]]
            cat(seconds, gsub("\\\\D", "", grep("VmHWM", readLines("/proc/self/status"), value = TRUE)))"""
        Path(folder + ".R").write_text(script)
        theirs, kilobytes = map(float, output("Rscript", folder + ".R").split()[-2:])
        Path(folder + ".R").unlink()
        rows = [[peer, duration(theirs), "", megabytes(1024 * kilobytes), ""]]
        for formula in formulas:
            seconds, peak, error = json.loads(output(sys.executable, __file__, "fit", formula, folder))
            shown = formula.replace("|", "\\|")
            rows.append(
                [shown, duration(seconds), f"{theirs / seconds:.1f}", megabytes(peak), f"{error:.3f}"]
            )
    return rows


def output(*command):
    return subprocess.run(command, stdout=subprocess.PIPE, text=True, check=True).stdout


def panel(rng, groups, visits, *, level=False, slope=0.0, unbalanced=False, dropout=False, firms=0):
    """Return a panel in which x has no effect. Under `dropout`, a high response ends the follow-up."""
    group, time_ = np.divmod(np.arange(groups * visits), visits)
    x = rng.normal(size=groups)[group] + (0 if level else rng.normal(size=len(group)))
    x = time_ + rng.uniform(-0.4, 0.4, len(group)) if dropout or slope else x
    y = rng.normal(size=groups)[group] + slope * rng.normal(size=groups)[group] * x + rng.normal(size=len(x))
    data = pd.DataFrame({"id": group, "x": x, "y": y})
    if firms:
        stays = np.maximum.accumulate(np.arange(len(x)) * ((time_ == 0) | (rng.uniform(size=len(x)) < 0.3)))
        data["firm"] = rng.integers(firms, size=len(x))[stays]
        data["y"] += rng.normal(size=firms)[data.firm]
    if dropout:
        leaves = pd.Series(rng.uniform(size=len(x)) < np.where(y > 0.5, 0.35, 0.05))
        return data[leaves.groupby(group).cumsum() - leaves == 0]
    return data[time_ < rng.integers(1, visits + 1, groups)[group]] if unbalanced else data


DESIGNS = {
    "absorbed workers and firms": ("| id + firm", {"groups": 300, "visits": 6, "firms": 60}),
    "the same, unbalanced": ("| id + firm", {"groups": 300, "visits": 8, "firms": 60, "unbalanced": True}),
    "random intercepts": ("+ (1 | id)", {"groups": 100, "visits": 6}),
    "unbalanced": ("+ (1 | id)", {"groups": 100, "visits": 10, "unbalanced": True}),
    "dropout after a high response": ("+ (1 | id)", {"groups": 200, "visits": 8, "dropout": True}),
    "random slopes": ("+ (1 + x | id)", {"groups": 40, "visits": 8, "slope": 0.3}),
    "random slopes, dropout": ("+ (1 + x | id)", {"groups": 150, "visits": 8, "slope": 0.3, "dropout": True}),
    "x constant in 200 groups": ("+ (1 | id)", {"groups": 200, "visits": 10, "level": True}),
    "x constant in 20 groups": ("+ (1 | id)", {"groups": 20, "visits": 30, "level": True}),
    "crossed intercepts": ("+ (1 | id) + (1 | firm)", {"groups": 100, "visits": 6, "firms": 30}),
}


def coverage(draws, designs=DESIGNS):
    """Return the tests' sizes and false breaks without an effect, and the bands' coverage of a sine."""
    found = {}
    for name, (terms, design) in designs.items():
        outcomes = []
        for draw in range(draws):
            data = panel(np.random.default_rng(draw), **design)
            null, scale = addcomp.fit(f"y ~ s(x) {terms}", data), data.x.std() / 1.5
            fit = addcomp.fit(f"y ~ s(x) {terms}", data.assign(y=data.y + np.sin(data.x / scale)))
            band = fit.curve(data.x.quantile(np.linspace(0.02, 0.98, 25)).to_numpy())
            truth = np.sin(band.x / scale) - np.sin(data.x / scale).mean()
            outcomes.append(
                {
                    "size, zero": null.test("zero").pvalue < 0.05,
                    "size, linear": null.test("linear").pvalue < 0.05,
                    "coverage": ((band.lower <= truth) & (truth <= band.upper)).mean(),
                    "false breaks": np.mean([len(each.finding().breaks) > 0 for each in (null, fit)]),
                }
            )
        found[name] = pd.DataFrame(outcomes).mean()
    return pd.DataFrame(found).T


def main(task, size=None, folder=None):
    header = ["Fit", "Time", "Times as fast", "Peak memory", "Largest error"]
    if task == "fit":
        timed_fit(size, folder)
    elif task == "workers":
        formulas = ["y ~ s(x) | worker + firm", "y ~ s(x, df=10) | worker + firm"]
        for name, market in MARKETS.items():
            print_table(name, header, race(workers(float(size or 1), *market), formulas, "fixest"))
    elif task == "patients":
        print_table(
            "Random intercepts", header, race(patients(float(size or 1)), ["y ~ s(x) + (1 | id)"], "bam")
        )
    else:
        show("Simulated panels", coverage(int(size or 1000)))


if __name__ == "__main__":
    main(*sys.argv[1:])
