"""Starts the command."""

import gc

# Imports and records make many objects and no garbage, so looking for it after every 700 only slows a command down.
_OBJECTS_BETWEEN_COLLECTIONS = 100_000


def start() -> None:
    gc.set_threshold(_OBJECTS_BETWEEN_COLLECTIONS)
    from workbench.main import main

    main()


if __name__ == "__main__":
    start()
