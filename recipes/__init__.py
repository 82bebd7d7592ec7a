"""How the packaged models are made. Only this folder needs PyTorch, and it is not in the wheel."""
