"""Values that may be tensors on a device, which NumPy cannot read there."""

import sys
from typing import Any


def on_host(values: Any) -> Any:
    """A PyTorch tensor as an array, also inside a list or tuple that starts with one. All else stays as it is."""
    if (torch := sys.modules.get("torch")) is None:
        return values
    if isinstance(values, torch.Tensor):
        return (values.float() if values.dtype == torch.bfloat16 else values).detach().cpu().numpy()
    if isinstance(values, list | tuple) and values and isinstance(values[0], torch.Tensor):
        return [on_host(value) for value in values]
    return values
