"""Learning from labels where in an image to look.

`transformers` holds `AutoCrop` and `Foveate`. From pixels they learn a window that is `fixed` or `moving`, and from
a pretrained encoder one made of `patches`. What is learned is a `Focus`, which is in `basics`.
"""
