"""The errors and the warning that addcomp raises."""


class AddcompError(ValueError):
    """The data, formula or options cannot be used. The message names the cause."""


class NotIdentifiableError(AddcompError):
    """The other terms determine the target, so its effect cannot be told from theirs."""


class AddcompWarning(UserWarning):
    """The result is valid, but rows were dropped or a curve was continued beyond the data."""
