"""How well a model predicts a labelled stream."""
