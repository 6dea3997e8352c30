"""Write a store with today's schema: python -m tests.archive.stores.write

Run it after adding a migration, and keep the older files: every later version must open them all.
"""

import json
from pathlib import Path

from ctxfold import Context, MemoryTool
from ctxfold.archive.schema import MIGRATIONS
from tests.support.branches import order_lookups

if __name__ == "__main__":
    path = Path(__file__).with_name(f"schema-{len(MIGRATIONS)}.db")
    if path.exists():
        raise SystemExit(f"{path} is there already.")
    messages = order_lookups(12)
    with Context("gpt-4o", 1500, store=path, owner="ann", conversation="orders") as context:
        context.pin("Never refund twice.")
        for end in range(2, len(messages) + 1, 2):
            context.fit(messages[:end])
        assert context.report.folds
        MemoryTool(context.archive, "ann").run({"command": "create", "path": "/memories/ann", "file_text": "喝茶"})
    path.with_suffix(".json").write_text(json.dumps(messages) + "\n")
