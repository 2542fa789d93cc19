"""Training in several processes, as `torchrun` starts them. Every rank runs the same loop."""
