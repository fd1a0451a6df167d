"""A pytest plugin that keeps both workers busy to the end."""

# Their files train networks or drive a browser. The runtime's are short, and fill in afterwards.
SLOWEST_FIRST = ("tests/test_", "tests/train", "tests/benchmarks", "tests/export", "tests/ui")


def pytest_collection_modifyitems(items):
    def place(item):
        matches = (i for i, start in enumerate(SLOWEST_FIRST) if item.nodeid.startswith(start))
        return next(matches, len(SLOWEST_FIRST))

    items.sort(key=place)
