"""Element-wise operators, conversions and tensors that are made from nothing."""

from typing import Any

import torch

from hone_import.aten.lowering import LOWERINGS, Call, lowers
from hone_import.aten.text import NotCoveredError, filled, number_text
from hone_import.aten.writer import Value, text_at
from hone_import.draft import type_of

_FUNCTIONS = "abs acos asin atan cos cosh erf erfc exp exp2 expm1 isnan log log1p log2 relu rsqrt sigmoid silu sin sinh"
_INFIXES = {"mul": "*", "remainder": "%", "floor_divide": "//", "logical_and": "&&", "logical_or": "||"}
_COMPARISONS = {"eq": "==", "ne": "!=", "lt": "<", "le": "<=", "gt": ">", "ge": ">="}

TEMPLATES = {
    **{name: name + "({x})" for name in [*_FUNCTIONS.split(), "sqrt", "tan", "tanh", "asinh", "acosh", "atanh"]},
    **{name: f"{{x}} {symbol} {{other}}" for name, symbol in (_INFIXES | _COMPARISONS).items()},
    **dict.fromkeys(("__lshift_", "bitwise_left_shift"), "{x} << {other}"),
    **dict.fromkeys(("__rshift_", "bitwise_right_shift"), "{x} >> {other}"),
    **{name: name + "({x}, {other})" for name in ("atan2", "copysign", "fmod", "hypot")},
    "bitwise_and": "{x} & {other}",
    "bitwise_or": "{x} | {other}",
    "bitwise_xor": "({x} | {other}) - ({x} & {other})",
    "clamp_max": "min({x}, {max})",
    "clamp_min": "max({x}, {min})",
    "elu": "{scale} * ({x} > 0 ? {x} : {alpha} * expm1({input_scale} * {x}))",
    "fmax": "isnan({x}) || {other} > {x} ? {other} : {x}",
    "fmin": "isnan({x}) || {other} < {x} ? {other} : {x}",
    "hardtanh": "clamp({x}, {min_val}, {max_val})",
    "isinf": "abs({x}) == inf",
    "leaky_relu": "{x} > 0 ? {x} : {negative_slope} * {x}",
    "log10": "log({x}) * 0.4342944819032518",
    "logical_not": "!{x}",
    "logical_xor": "!{x} != !{other}",
    "masked_fill": "{mask} ? {value} : {x}",
    "maximum": "max({x}, {other})",
    "minimum": "min({x}, {other})",
    "neg": "-{x}",
    "reciprocal": "1 / {x}",
    "sign": "({x} > 0) - ({x} < 0)",
    "where": "{condition} ? {x} : {other}",
    "xlogy": "{x} == 0 && !isnan({other}) ? 0 : {x} * log({other})",
}
_POWERS = {1: "{x}", 2: "square({x})", 3: "{x} * {x} * {x}", 4: "square(square({x}))", 0.5: "sqrt({x})"}
_POWERS |= {-1: "1 / {x}", -2: "1 / square({x})", -0.5: "rsqrt({x})"}


def by_template(call: Call, template: str, **arguments: Any) -> Value:
    used = {name: value for name, value in arguments.items() if f"{{{name}}}" in template}
    for name, value in used.items():
        if isinstance(value, Value) and template.count(f"{{{name}}}") > 1:
            used[name] = call.writer.named(f"{call.name}_{name}", value)
    if call.dtype != torch.bool and type_of(call.dtype) in ("u8", "i8", "i16", "i32"):
        template = f"{type_of(call.dtype)}({template})"  # It wraps.
    return call.value(lambda at: filled(template, {name: text_at(value, at) for name, value in used.items()}))


LOWERINGS.update(
    dict.fromkeys(TEMPLATES, lambda call, **arguments: by_template(call, TEMPLATES[call.name], **arguments))
)


@lowers("add sub rsub")
def _sum(call: Call, x: Any, other: Any, alpha: Any = 1) -> Value:
    x, other = (other, x) if call.name == "rsub" else (x, other)
    symbol = "||" if call.dtype == torch.bool else "+" if call.name == "add" else "-"
    return by_template(
        call, f"{{x}} {symbol} {'' if alpha == 1 else '{alpha} * '}{{other}}", x=x, other=other, alpha=alpha
    )


@lowers("div true_divide")
def _quotient(call: Call, x: Any, other: Any, rounding_mode: str | None = None) -> Value:
    template = {None: "{x} / {other}", "floor": "{x} // {other}", "trunc": "trunc({x} / {other})"}[rounding_mode]
    if rounding_mode == "trunc" and not call.dtype.is_floating_point:
        template = "({x} < 0) == ({other} < 0) ? {x} // {other} : -(-{x} // {other})"
    return by_template(call, template, x=x, other=other)


@lowers("pow")
def _power(call: Call, x: Any, exponent: Any) -> Value:
    template = _POWERS.get(exponent) if isinstance(exponent, int | float) else None
    general = "pow({x}, {exponent})" if call.dtype.is_floating_point else "i64(round(pow({x}, {exponent})))"
    return by_template(call, template or general, x=x, exponent=exponent)


@lowers("floor ceil trunc round")
def _rounded(call: Call, x: Value, decimals: int = 0) -> Value:
    template = f"round({{x}} * {10.0**decimals}) / {10.0**decimals}" if decimals else f"{call.name}({{x}})"
    return by_template(call, template, x=x) if call.dtype.is_floating_point else x


@lowers("clamp")
def _clamp(call: Call, x: Value, **limits: Any) -> Value:
    template = "max({x}, {min})" if limits["min"] is not None else "{x}"
    return by_template(call, f"min({template}, {{max}})" if limits["max"] is not None else template, x=x, **limits)


@lowers("gelu")
def _gelu(call: Call, x: Value, approximate: str) -> Value:
    return by_template(call, "gelu_tanh({x})" if approximate == "tanh" else "gelu({x})", x=x)


@lowers("bitwise_not")
def _inverted(call: Call, x: Value) -> Value:
    return by_template(call, "!{x}" if call.dtype == torch.bool else "-1 - {x}", x=x)


@lowers("_to_copy copy convert_element_type")
def _converted(call: Call, x: Any = None, src: Any = None, a: Any = None, **_: Any) -> Value:
    """A decomposition's conversions between real types only stand for the type that an operator computes in."""
    source = next(value for value in (src, a, x) if value is not None)
    if not type_of(call.dtype):
        raise NotCoveredError(f"it computes in {call.dtype}")
    is_real = isinstance(source, Value) and source.dtype.is_floating_point and call.dtype.is_floating_point
    if getattr(source, "dtype", None) == call.dtype or (is_real and (call.dtype.itemsize >= 4 or not call.is_users)):
        return call.value(lambda at: text_at(source, at), source.is_cheap)
    return call.value(lambda at: f"{type_of(call.dtype)}({text_at(source, at)})")


@lowers("full full_like new_full fill scalar_tensor")
@lowers("ones ones_like new_ones zeros zeros_like new_zeros zero empty empty_like new_empty empty_strided")
def _constant(call: Call, **arguments: Any) -> Value:
    value = next(
        (arguments[name] for name in ("fill_value", "value", "s") if name in arguments), int("ones" in call.name)
    )
    value = float(value) if call.dtype.is_floating_point and isinstance(value, int) else value
    return call.value(lambda at: text_at(value, at), is_cheap=True)


@lowers("arange iota")
def _range(call: Call, start: Any = 0, step: Any = 1, **_: Any) -> Value:
    return call.value(lambda at: number_text(start + at[0] * step), is_cheap=True)
