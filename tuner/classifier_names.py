"""What the classifiers are called. This is apart from them, so that the help loads fast."""

from typing import NamedTuple


class ClassifierNames(NamedTuple):
    title: str  # in tables
    regularisation: str = ""  # its parameter


NEAREST = "1nn"
# By the name that users give. A search starts from the middle one.
CLASSIFIERS = {
    NEAREST: ClassifierNames("1-NN"),
    "lda": ClassifierNames("LDA", "lda_ridge"),
    "svm": ClassifierNames("SVM", "svm_cost"),
}
