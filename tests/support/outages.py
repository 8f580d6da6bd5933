"""Short outages of a running bridge's store. Each has begun when it returns a task, which ends it."""

import asyncio

_SECONDS = 0.05


def full_disk(world):
    """SQLite itself refuses to grow, as it does on a full disk."""
    store = world.bridge.engine.services.store
    filled = store.note(lambda tx: tx.value("PRAGMA max_page_count = 1"))

    async def end():
        await asyncio.gather(filled, asyncio.sleep(_SECONDS), return_exceptions=True)
        while True:  # it shares its transaction, and so the failure of others
            freed = store.note(lambda tx: tx.value("PRAGMA max_page_count = 1000000"))
            if await asyncio.gather(freed, return_exceptions=True) == [1_000_000]:
                return

    return asyncio.create_task(end())


def missing_file(world):
    aside = world.store.rename(world.home / "aside")

    async def end():
        await asyncio.sleep(_SECONDS)
        aside.rename(world.store)

    return asyncio.create_task(end())


def crashed_server(postgres):
    postgres.crash()
    return asyncio.create_task(asyncio.to_thread(postgres.start))
