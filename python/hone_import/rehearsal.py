"""What only real values show about a reference: whether it repeats itself, and which values it can bear."""

from collections.abc import Callable, Collection, Mapping, Sequence
from typing import Any

import torch

Run = Callable[[Mapping[str, Any]], Sequence[torch.Tensor]]

# Clear of both ends, because the judge nudges inputs to learn the reference's sensitivity.
BETWEEN_0_AND_1 = "uniform(0.01, 0.99)"


def copied(values: Mapping[str, Any]) -> dict[str, Any]:
    return {name: value.clone() if isinstance(value, torch.Tensor) else value for name, value in values.items()}


def repeats_itself(run: Run, inputs: Mapping[str, Any]) -> bool:
    """Allows for sums whose order varies."""
    first = [output.double().clone() for output in run(copied(inputs))]
    second = [output.double() for output in run(copied(inputs))]
    scales = [float(output.nan_to_num(0, 0, 0).abs().max()) for output in first]
    return all(
        torch.allclose(one, other, rtol=0, atol=scale / 100, equal_nan=True)
        for one, other, scale in zip(first, second, scales, strict=True)
    )


def inputs_with_a_domain(run: Run, inputs: Mapping[str, Any], free: Collection[str]) -> list[str]:
    """Of the `free` inputs, those that must lie between 0 and 1, as under a logarithm, lest the results be NaN."""

    def bears(signed: Collection[str]) -> bool:
        trial = copied(inputs)
        for name in free:
            values = 0.01 + 0.98 * torch.rand(inputs[name].shape)
            if name in signed:
                values.view(-1)[::2] *= -3
            trial[name] = values.to(inputs[name].dtype)
        try:
            return not any(output.double().isnan().any() for output in run(trial))
        except Exception:
            return False

    if bears(free) or not bears(()):
        return []
    signed: list[str] = []
    for name in free:
        if bears([*signed, name]):
            signed.append(name)
    return [name for name in free if name not in signed]
