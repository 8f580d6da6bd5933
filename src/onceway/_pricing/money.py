"""Amounts of money: Decimal in sums, whole numbers of small parts in the store, and plain digits as text."""

from decimal import ROUND_CEILING, Decimal

MILLION = 1_000_000
LARGEST_CAP = MILLION

# What one unit counts as in the other currency. Each is above the market's rate, so that a cap errs safely.
_EXCHANGE = {("CNY", "USD"): Decimal("0.15"), ("USD", "CNY"): Decimal("7.5")}


def exchanged(amount: Decimal, given: str, wanted: str) -> Decimal:
    return amount if given == wanted else amount * _EXCHANGE[given, wanted]


def billionths(amount: Decimal) -> int:
    """Rounded up, so that a cap never counts less than was spent."""
    return int(amount.scaleb(9).to_integral_value(ROUND_CEILING))


def split(amount: Decimal) -> tuple[int, int]:
    """Millionths, and millionths of those. A price has six decimals at most, so no cost loses a digit."""
    return divmod(int(amount.scaleb(12)), MILLION)


def joined(micro: int, pico: int) -> str:
    """The text of an amount that was `split`, or of a sum of such."""
    return text_of(micro * MILLION + pico, 12)


def text(amount: Decimal) -> str:
    """Two decimals, or as many more as it needs. `str` would write a small amount as 2E-8."""
    return text_of(int(amount.scaleb(12)), 12)


def rounded(amount: str) -> str:
    """To a cent, or to two digits where it is less, so that it never looks free."""
    value = Decimal(amount)
    return f"{value:.{max(2, 1 - value.adjusted()) if value else 2}f}"


def text_of(parts: int, decimals: int = 9) -> str:
    digits = str(parts).zfill(decimals + 1)
    return f"{digits[:-decimals]}.{digits[-decimals:].rstrip('0'):0<2}"
