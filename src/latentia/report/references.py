"""The works that the methods paragraphs of likelihood models cite."""

from collections.abc import Iterable

WORKS = {
    "Akaike 1974": (
        "Akaike, H. (1974). A new look at the statistical model identification. IEEE Transactions"
        " on Automatic Control, 19, 716-723."
    ),
    "Bakk and Kuha 2018": (
        "Bakk, Z., & Kuha, J. (2018). Two-step estimation of models between latent classes and"
        " external variables. Psychometrika, 83, 871-892."
    ),
    "Benjamini and Hochberg 1995": (
        "Benjamini, Y., & Hochberg, Y. (1995). Controlling the false discovery rate: A practical"
        " and powerful approach to multiple testing. Journal of the Royal Statistical Society B,"
        " 57, 289-300."
    ),
    "Benjamini and Yekutieli 2001": (
        "Benjamini, Y., & Yekutieli, D. (2001). The control of the false discovery rate in multiple"
        " testing under dependency. Annals of Statistics, 29, 1165-1188."
    ),
    "Bolck, Croon and Hagenaars 2004": (
        "Bolck, A., Croon, M., & Hagenaars, J. (2004). Estimating latent structure models with"
        " categorical variables: One-step versus three-step estimators. Political Analysis, 12,"
        " 3-27."
    ),
    "Binder 1983": (
        "Binder, D. A. (1983). On the variances of asymptotically normal estimators from complex"
        " surveys. International Statistical Review, 51, 279-292."
    ),
    "Celeux and Govaert 1995": (
        "Celeux, G., & Govaert, G. (1995). Gaussian parsimonious clustering models. Pattern"
        " Recognition, 28, 781-793."
    ),
    "Collins and Lanza 2010": (
        "Collins, L. M., & Lanza, S. T. (2010). Latent class and latent transition analysis: With"
        " applications in the social, behavioral, and health sciences. Wiley."
    ),
    "Dayton and Macready 1988": (
        "Dayton, C. M., & Macready, G. B. (1988). Concomitant-variable latent-class models. Journal"
        " of the American Statistical Association, 83, 173-178."
    ),
    "Dempster, Laird and Rubin 1977": (
        "Dempster, A. P., Laird, N. M., & Rubin, D. B. (1977). Maximum likelihood from incomplete"
        " data via the EM algorithm. Journal of the Royal Statistical Society B, 39, 1-38."
    ),
    "Goodman 1974": (
        "Goodman, L. A. (1974). Exploratory latent structure analysis using both identifiable and"
        " unidentifiable models. Biometrika, 61, 215-231."
    ),
    "Lo, Mendell and Rubin 2001": (
        "Lo, Y., Mendell, N. R., & Rubin, D. B. (2001). Testing the number of components in a"
        " normal mixture. Biometrika, 88, 767-778."
    ),
    "McLachlan 1987": (
        "McLachlan, G. J. (1987). On bootstrapping the likelihood ratio test statistic for the"
        " number of components in a normal mixture. Applied Statistics, 36, 318-324."
    ),
    "McLachlan and Peel 2000": "McLachlan, G. J., & Peel, D. (2000). Finite mixture models. Wiley.",
    "Muthén and Shedden 1999": (
        "Muthén, B., & Shedden, K. (1999). Finite mixture modeling with mixture outcomes using the"
        " EM algorithm. Biometrics, 55, 463-469."
    ),
    "Nagin 1999": (
        "Nagin, D. S. (1999). Analyzing developmental trajectories: A semiparametric, group-based"
        " approach. Psychological Methods, 4, 139-157."
    ),
    "Patterson, Dayton and Graubard 2002": (
        "Patterson, B. H., Dayton, C. M., & Graubard, B. I. (2002). Latent class analysis of"
        " complex sample survey data: Application to dietary data. Journal of the American"
        " Statistical Association, 97, 721-741."
    ),
    "Rubin 1976": "Rubin, D. B. (1976). Inference and missing data. Biometrika, 63, 581-592.",
    "Rubin 1987": "Rubin, D. B. (1987). Multiple imputation for nonresponse in surveys. Wiley.",
    "Satoh 2026": (
        "Satoh, K. (2026). nmfkc: Non-negative matrix factorization with kernel covariates. R"
        " package. doi:10.32614/CRAN.package.nmfkc"
    ),
    "Schwarz 1978": (
        "Schwarz, G. (1978). Estimating the dimension of a model. Annals of Statistics, 6, 461-464."
    ),
    "Sclove 1987": (
        "Sclove, S. L. (1987). Application of model-selection criteria to some problems in"
        " multivariate analysis. Psychometrika, 52, 333-343."
    ),
    "Vermunt 2003": (
        "Vermunt, J. K. (2003). Multilevel latent class models. Sociological Methodology, 33,"
        " 213-239."
    ),
    "Wedel and DeSarbo 1995": (
        "Wedel, M., & DeSarbo, W. S. (1995). A mixture likelihood approach for generalized linear"
        " models. Journal of Classification, 12, 21-55."
    ),
    "Vermunt 2010": (
        "Vermunt, J. K. (2010). Latent class modeling with covariates: Two improved three-step"
        " approaches. Political Analysis, 18, 450-469."
    ),
    "White 1982": (
        "White, H. (1982). Maximum likelihood estimation of misspecified models. Econometrica, 50,"
        " 1-25."
    ),
}
TESTS = {
    "lmr": "the Lo-Mendell-Rubin test (Lo, Mendell and Rubin 2001)",
    "bootstrap": "the bootstrap likelihood-ratio test (McLachlan 1987)",
}


def cited(text: str, more: Iterable[str] = ()) -> list[str]:
    """The works that a paragraph cites, and `more`."""
    return [work for name, work in WORKS.items() if name in text] + list(more)
