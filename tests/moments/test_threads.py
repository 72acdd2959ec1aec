"""BLAS runs on one thread during fits, on whichever threads they run, and is left as it was found."""

from concurrent.futures import ThreadPoolExecutor

import pytest
from threadpoolctl import ThreadpoolController, threadpool_limits

from addcomp.moments import threads
from addcomp.moments.threads import serial_blas

BLAS = ThreadpoolController().select(user_api="blas")


def counts():
    return {library["num_threads"] for library in BLAS.info()}


def set_for_all_threads(count):
    threadpool_limits(count, "blas")
    with threadpool_limits(count, "blas"):  # Leaving a context lets other threads set limits again.
        pass


@pytest.fixture
def elsewhere():
    """Run a function on a second thread, which stays alive. BLAS starts with three threads."""
    before = max(counts())
    set_for_all_threads(3)
    with ThreadPoolExecutor(1) as pool:
        if pool.submit(counts).result() != {3}:
            pytest.skip("This BLAS has no limit that threads share.")
        yield lambda function, *arguments: pool.submit(function, *arguments).result()
    set_for_all_threads(before)


def counts_within(context, *arguments):
    with context(*arguments):
        return counts()


def test_a_fit_on_a_second_thread_is_limited_too(elsewhere):
    assert counts_within(serial_blas) == elsewhere(counts_within, serial_blas) == {1}
    assert counts() == {3}


def test_the_limits_of_the_user_work_after_a_fit_on_another_thread(elsewhere):
    elsewhere(counts_within, serial_blas)
    assert counts_within(threadpool_limits, 2) == {2}


def test_the_last_of_two_overlapping_fits_lifts_the_limit(elsewhere):
    second = serial_blas()
    with serial_blas():
        elsewhere(second.__enter__)
    assert counts() == {1}
    elsewhere(second.__exit__, None, None, None)
    assert counts() == {3}


def test_a_limit_of_the_user_does_not_outlive_its_context(elsewhere):
    second = serial_blas()
    with threadpool_limits(2):
        assert counts_within(serial_blas) == {1}
        assert counts() == {2}
        with serial_blas():
            elsewhere(second.__enter__)
    elsewhere(second.__exit__, None, None, None)
    assert counts() == {3}


@pytest.mark.parametrize(("columns", "workers", "count"), [(100, None, 1), (2000, None, 3), (2000, 1, 1)])
def test_a_wide_model_gets_the_threads_of_blas_back(elsewhere, monkeypatch, columns, workers, count):
    monkeypatch.setattr(threads, "usable_cores", lambda: 4)
    with serial_blas():
        threads.widen_blas(columns, workers)
        assert counts() == {count}
    assert counts() == {3}
    assert counts_within(serial_blas) == {1}
