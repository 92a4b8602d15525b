"""How each variant of Naive Bayes reads an event and scores it against the statistics."""
