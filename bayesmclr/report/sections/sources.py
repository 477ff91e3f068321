"""The papers that the methods paragraph can cite."""

SOURCES = {
    "astle": "Astle W, Balding DJ. Population structure and cryptic relatedness in genetic association "
    "studies. Statistical Science 2009; 24(4): 451-471.",
    "cordell": "Cordell HJ, Clayton DG. A unified stepwise regression procedure for evaluating the relative "
    "effects of polymorphisms within a gene using case/control or family data: application to HLA in type 1 "
    "diabetes. American Journal of Human Genetics 2002; 70(1): 124-141.",
    "crossett": "Crossett A, Kent BP, Klei L, Ringquist S, Trucco M, Roeder K, Devlin B. Using ancestry "
    "matching to combine family-based and unrelated samples for genome-wide association studies. "
    "Statistics in Medicine 2010; 29(28): 2932-2945.",
    "epstein": "Epstein MP, Veal CD, Trembath R, Barker JN, Li C, Satten GA. Genetic association analysis "
    "using data from triads and unrelated subjects. American Journal of Human Genetics 2005; 76.",
    "hansen": "Hansen BB. Full matching in an observational study of coaching for the SAT. Journal of the "
    "American Statistical Association 2004; 99(467): 609-618.",
    "lee": "Lee AB, Luca D, Klei L, Devlin B, Roeder K. Discovering genetic ancestry using spectral graph "
    "theory. Genetic Epidemiology 2010; 34(1): 51-59.",
    "nagelkerke": "Nagelkerke NJ, Hoebee B, Teunis P, Kimman TG. Combining the transmission disequilibrium "
    "test and case-control methodology using generalized logistic regression. European Journal of Human "
    "Genetics 2004; 12.",
    "patterson": "Patterson NJ, Price AL, Reich D. Population structure and eigenanalysis. PLoS Genetics "
    "2006; 2(12): e190.",
    "spielman": "Spielman RS, McGinnis RE, Ewens WJ. Transmission test for linkage disequilibrium: the "
    "insulin gene region and insulin-dependent diabetes mellitus (IDDM). American Journal of Human Genetics "
    "1993; 52(3): 506-516.",
}
