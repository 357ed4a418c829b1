"""The error of a run that could not go on, through no fault of its model or its data."""

from enoughdata._errors import InputError


class StoppedError(InputError):
    """The store or the workers failed. No stage should carry on without them: the same command resumes."""
