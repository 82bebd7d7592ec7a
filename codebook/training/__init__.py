"""Making a model from labelled images, without PyTorch."""
