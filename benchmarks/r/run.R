# Usage: Rscript run.R SCRIPT DATA.csv OPTIONS.json. Prints a line when the script first looks at the
# clock, and at the end its `result` as JSON.
arguments <- commandArgs(trailingOnly = TRUE)
data <- read.csv(arguments[2])
options <- jsonlite::fromJSON(arguments[3])
begun <- FALSE
now <- function() {
  if (!begun) {
    begun <<- TRUE
    cat("begun\n")
    flush(stdout())
  }
  as.numeric(Sys.time())
}
source(arguments[1])
cat("\n", jsonlite::toJSON(result, auto_unbox = TRUE, digits = NA), "\n", sep = "")
