# Time one R peer for speed.py, by the rule of timing.py. Prints seconds, added bytes and the version.
arguments <- commandArgs(trailingOnly = TRUE)
tool <- arguments[1]
numbers <- as.list(as.numeric(arguments[-(1:2)]))
names(numbers) <- c("rows", "terms", "threads", "warm_up", "runs", "least", "most")

variables <- paste0("x", seq_len(numbers$terms))
columns <- file(file.path(arguments[2], "columns.bin"), "rb")
data <- list2DF(sapply(c("z", variables), function(name) readBin(columns, "double", numbers$rows), simplify = FALSE))
close(columns)

package <- if (tool == "gam::gam") "gam" else "mgcv"
suppressPackageStartupMessages(library(package, character.only = TRUE))
model <- reformulate(sprintf(if (package == "gam") "s(%s)" else "s(%s, bs = 'cr')", variables), "z")
fit <- switch(tool,
  "mgcv-gam" = ,
  "gam::gam" = function(data) gam(model, data = data),
  "bam" = function(data) bam(model, data = data),
  "bam-discrete" = function(data) bam(model, data = data, discrete = TRUE, nthreads = numbers$threads)
)

peak_bytes <- function() {
  1024 * as.numeric(gsub("\\D", "", grep("^VmHWM", readLines("/proc/self/status"), value = TRUE)))
}

invisible(fit(head(data, numbers$warm_up)))
invisible(gc())
cat("5", file = "/proc/self/clear_refs")
before <- peak_bytes()
times <- numeric()
while ((length(times) < numbers$runs || sum(times) < numbers$least) && sum(times) < numbers$most) {
  start <- Sys.time()
  fit(data)
  times <- c(times, as.numeric(Sys.time() - start, units = "secs"))
  if (length(times) == 1) added <- peak_bytes() - before
}
cat(min(times), added, format(packageVersion(package)), "\n")
