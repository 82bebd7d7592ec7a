"""The recipe of the packaged person model. Only this folder needs PyTorch."""
