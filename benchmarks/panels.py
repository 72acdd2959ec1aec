"""Absorbed factors and random effects: speed beside fixest and bam, and coverage on simulated panels.

    python benchmarks/panels.py workers [FRACTION]    # 5 million rows, 500,000 workers, 50,000 firms
    python benchmarks/panels.py patients [FRACTION]   # 100,000 rows, 2,000 random intercepts
    python benchmarks/panels.py coverage [DRAWS] [WORDS IN THE NAME]

Each timed fit runs in a process of its own, whose peak memory includes the data. fixest is given its spline
ready made. Needs Linux, and R with fixest and mgcv.
"""

import json
import subprocess
import sys
import tempfile
import time
import warnings
from dataclasses import dataclass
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
        d[paste0("b", 1:10)] <- as.data.frame(unclass(splines::bs(d$x, df = 10)))
        call <- quote(fixest::feols(y ~ b.[1:10] | worker + firm, d, "iid", notes = FALSE))""",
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
    start, cpu = time.perf_counter(), time.process_time()
    fit = addcomp.fit(formula, data)
    curve = fit.curve(np.linspace(-1.5, 1.5, 31), reference=0)
    seconds, error = time.perf_counter() - start, np.abs(curve.estimate - np.sin(2 * curve.x)).max()
    print(json.dumps([seconds, time.process_time() - cpu, 1024 * int(peak_kilobytes()), error]))


def peak_kilobytes():
    return Path("/proc/self/status").read_text().partition("VmHWM:")[2].split()[0]


def race(columns, formulas, peer):
    """Return a row for each formula, and one for the peer."""
    with tempfile.TemporaryDirectory() as folder:
        for name, values in columns.items():
            values.tofile(Path(folder, f"{name}.{values.dtype}"))
        code = f"""paths <- list.files("{folder}", full.names = TRUE)
            read <- function(p) readBin(p, if (endsWith(p, "int32")) "integer" else "double", {len(values)})
            d <- list2DF(setNames(lapply(paths, read), tools::file_path_sans_ext(basename(paths))))
            {R_FITS[peer]}
            used <- system.time(eval(call))
            cat(used[[3]], used[[1]] + used[[2]],
                gsub("\\\\D", "", grep("VmHWM", readLines("/proc/self/status"), value = TRUE)))"""
        (script := Path(folder + ".R")).write_text(code)
        theirs, cpu, kilobytes = map(float, output("Rscript", script).split()[-3:])
        script.unlink()
        rows = [[peer, duration(theirs), duration(cpu), "", megabytes(1024 * kilobytes), ""]]
        for formula in formulas:
            seconds, cpu, peak, error = json.loads(output(sys.executable, __file__, "fit", formula, folder))
            shown = formula.replace("|", "\\|")
            rows.append(
                [
                    shown,
                    duration(seconds),
                    duration(cpu),
                    f"{theirs / seconds:.1f}",
                    megabytes(peak),
                    f"{error:.3f}",
                ]
            )
    return rows


def output(*command):
    return subprocess.run(command, stdout=subprocess.PIPE, text=True, check=True).stdout


@dataclass(frozen=True)
class Design:
    """A simulated panel, and the `terms` that are fitted beside s(x). Groups and noise have variance 1."""

    terms: str
    groups: int
    visits: int
    exposure: str = "varying"  # or "time", or "constant" in groups
    missing: str = ""  # "at random", or "dropout" after a high response
    slope: float = 0.0
    firms: int = 0
    rho: float = 0.0
    noise: object = "auto"
    family: str = "gaussian"

    def draw(self, seed, height):
        """Return the rows, and the curve: a sine of this `height`."""
        rng, rows = np.random.default_rng(seed), self.groups * self.visits
        group, visit = np.divmod(np.arange(rows), self.visits)
        x = rng.normal(size=self.groups)[group] + rng.normal(size=rows) * (self.exposure == "varying")
        x = visit + rng.uniform(-0.4, 0.4, rows) if self.exposure == "time" else x
        scale, data = x.std() / 1.5, pd.DataFrame({"id": group, "visit": visit, "x": x})
        intercepts, slopes = rng.normal(size=(2, self.groups))[:, group]
        mean = height * np.sin(x / scale) + intercepts + self.slope * slopes * x
        if self.firms:
            spell = np.maximum.accumulate(np.arange(rows) * ((visit == 0) | (rng.uniform(size=rows) < 0.3)))
            data["firm"] = rng.integers(self.firms, size=rows)[spell]
            mean += rng.normal(size=self.firms)[data.firm]
        data["y"] = self.response(rng, mean)
        if self.missing == "dropout":
            leaves = pd.Series(rng.uniform(size=rows) < np.where(data.y > 0.5, 0.35, 0.05))
            data = data[leaves.groupby(group).cumsum() - leaves == 0]
        elif self.missing:
            data = data[visit < rng.integers(1, self.visits + 1, self.groups)[group]]
        return data, lambda at: height * np.sin(at / scale)

    def response(self, rng, mean):
        if self.family == "binomial":
            return (mean + rng.logistic(size=len(mean)) > 0).astype(int)
        if self.family == "poisson":
            return rng.poisson(np.exp(mean - 0.5))
        lags = np.abs(np.subtract.outer(*[np.arange(self.visits)] * 2))
        return (
            mean
            + (rng.normal(size=(self.groups, self.visits)) @ np.linalg.cholesky(self.rho**lags).T).ravel()
        )

    def outcome(self, seed):
        """Return the tests' rejections without an effect, and the band's coverage of a sine."""
        fits = []
        for height in (0, 1):
            data, curve = self.draw(seed, height)
            fits.append(addcomp.fit(f"y ~ s(x) {self.terms}", data, noise=self.noise, family=self.family))
        x = data.x[np.isfinite(fits[1].fitted)]
        band = fits[1].curve(x.quantile(np.linspace(0.02, 0.98, 25)).to_numpy())
        truth = curve(band.x) - curve(x).mean()
        return {
            "size, zero": fits[0].test("zero").pvalue < 0.05,
            "size, linear": fits[0].test("linear").pvalue < 0.05,
            "coverage": ((band.lower <= truth) & (truth <= band.upper)).mean(),
            "false breaks": np.mean([len(fit.finding().breaks) > 0 for fit in fits]),
        }


BOTH, INTERCEPTS, SLOPES = "| id + firm", "+ (1 | id)", "+ (1 + x | id)"
SERIAL, CLUSTERED = addcomp.AR1("visit", series="id"), addcomp.Clustered("id")

DESIGNS = {
    "absorbed workers and firms": Design(BOTH, 300, 6, firms=60),
    "absorbed, unbalanced": Design(BOTH, 300, 8, missing="at random", firms=60),
    "absorbed, serial noise, Clustered": Design(BOTH, 200, 6, "time", firms=40, rho=0.6, noise=CLUSTERED),
    "absorbed, serial noise, AR1": Design("| id", 100, 8, "time", rho=0.6, noise=SERIAL),
    "absorbed, counts": Design("| id", 200, 6, family="poisson"),
    "intercepts": Design(INTERCEPTS, 100, 6),
    "intercepts, unbalanced": Design(INTERCEPTS, 100, 10, missing="at random"),
    "intercepts, dropout": Design(INTERCEPTS, 200, 8, "time", "dropout"),
    "intercepts, x constant in 200 groups": Design(INTERCEPTS, 200, 10, "constant"),
    "intercepts, x constant in 20 groups": Design(INTERCEPTS, 20, 30, "constant"),
    "intercepts, serial noise, AR1": Design(INTERCEPTS, 100, 8, "time", rho=0.6, noise=SERIAL),
    "intercepts, slopes left to Clustered": Design(INTERCEPTS, 60, 8, "time", slope=0.3, noise=CLUSTERED),
    "intercepts, binary": Design(INTERCEPTS, 200, 5, family="binomial"),
    "intercepts, counts": Design(INTERCEPTS, 200, 5, family="poisson"),
    "slopes": Design(SLOPES, 40, 8, "time", slope=0.3),
    "slopes, dropout": Design(SLOPES, 150, 8, "time", "dropout", slope=0.3),
    "crossed intercepts": Design("+ (1 | id) + (1 | firm)", 100, 6, firms=30),
}


def coverage(draws, words):
    """Return the mean outcome of each design that has these `words` in its name."""
    warnings.filterwarnings("ignore", "Dropped")
    chosen = {name: design for name, design in DESIGNS.items() if words in name}
    found = {name: pd.DataFrame(map(each.outcome, range(draws))).mean() for name, each in chosen.items()}
    return pd.DataFrame(found).T


def main(task, size=None, text=""):
    header = ["Fit", "Time", "CPU time", "Times as fast", "Peak memory", "Largest error"]
    if task == "fit":
        timed_fit(size, text)
    elif task == "workers":
        formulas = ["y ~ s(x) | worker + firm", "y ~ s(x, df=10) | worker + firm"]
        for name, market in MARKETS.items():
            print_table(name, header, race(workers(float(size or 1), *market), formulas, "fixest"))
    elif task == "patients":
        print_table(
            "Random intercepts", header, race(patients(float(size or 1)), ["y ~ s(x) + (1 | id)"], "bam")
        )
    else:
        show("Simulated panels", coverage(int(size or 400), text))


if __name__ == "__main__":
    main(*sys.argv[1:])
