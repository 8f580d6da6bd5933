"""Your own functions as tools. Start `onceway serve`, then run: python examples/tool_loop.py MODEL"""

import asyncio
import sys

import onceway

STOCK = {"lamp oil": 12, "wick": 40}


def count_stock(item: str) -> int:
    """How many of an item are in the store."""
    if item.lower() not in STOCK:
        raise onceway.Denied(f"the items are: {', '.join(STOCK)}")
    return STOCK[item.lower()]


async def main(model: str) -> None:
    result = await onceway.run_loop("How much lamp oil is in the store?", [count_stock], model=model)
    for call in result.calls:
        print(call.name, call.arguments, "->", call.result)
    print(result.text)


if __name__ == "__main__":
    asyncio.run(main(sys.argv[1] if sys.argv[1:] else "granite-4.0-350m"))
