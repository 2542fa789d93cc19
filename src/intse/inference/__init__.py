"""A trained model at work: scoring, ranking metrics and predictions."""
