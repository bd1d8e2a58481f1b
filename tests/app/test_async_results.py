from concurrent.futures import Future

from explorer.app.async_results import FutureCache


def test_future_cache_cancels_least_recently_used_future():
    cache, futures = FutureCache(maxsize=2), [Future() for _ in range(3)]
    cache[0], cache[1] = futures[:2]
    assert cache.get(0) is futures[0]
    cache[2] = futures[2]
    assert set(cache) == {0, 2}
    assert [future.cancelled() for future in futures] == [False, True, False]
