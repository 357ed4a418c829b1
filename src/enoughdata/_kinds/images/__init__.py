"""The audit of images: their models, where the signal is, and what the background costs."""
