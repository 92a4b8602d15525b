"""The river classifiers: one variant of Naive Bayes a file."""
