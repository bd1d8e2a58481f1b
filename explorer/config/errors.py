"""Errors that are shown to the user as a message, without this package's traceback."""

import logging


class InputError(ValueError):
    """The data or the settings are invalid."""


class UnsupportedModelError(InputError):
    """An analysis does not apply to the model. Pages show this as a notice."""


class RunError(RuntimeError):
    """A run or an analysis could not finish."""


class DivergenceError(RunError):
    """The model's outputs overflowed during training."""


class JobError(RunError):
    """A job raised an unexpected exception, which indicates a bug."""


class JobCancelledError(RunError):
    """A job was aborted, because nothing awaits its result any more."""

    def __init__(self, message: str = "The computation was stopped.") -> None:
        super().__init__(message)


class UserCodeError(RunError):
    """A user's model raised an exception. The message is one line, followed by that exception's traceback."""


class WorkerCrashError(RunError):
    """The worker process exited on every attempt to run a job."""


def to_user_error(error: BaseException) -> InputError | RunError:
    """Return `error` if it is meant for the user. Otherwise log its traceback and return a `JobError`."""
    if isinstance(error, InputError | RunError):
        return error
    logging.getLogger(__name__).error("A job failed", exc_info=error)
    return JobError(f"The computation failed unexpectedly ({type(error).__name__}). Other settings may work.")
