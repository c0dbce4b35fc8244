# One timed fit per seed: `starts` random starts, each run until a pass gains under `tol` in relative
# terms. No component is dropped (minprior = 0), so that the models are the same.
suppressMessages(library(flexmix))
model <- switch(options$family,
  counts = FLXMCmvpois(),
  growth = FLXMRlmm(random = ~ t),
  FLXMRglm(family = options$family)
)
result <- Map(function(seed, passes) {
  set.seed(seed)
  begin <- now()
  found <- stepFlexmix(as.formula(options$formula), data = data, k = options$classes,
                       nrep = options$starts, model = model, verbose = FALSE,
                       control = list(iter.max = passes, tolerance = options$tol, minprior = 0))
  list(seconds = now() - begin, log_likelihood = found@logLik)
}, options$seeds, options$passes)
