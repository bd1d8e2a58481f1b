"""Where training runs: the worker pool, the scheduler of live runs, sweeps and Dask."""
