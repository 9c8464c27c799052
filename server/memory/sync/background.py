from dokoro.server.memory.store.store import Store


def tick(store: Store) -> float:
    return 3600
