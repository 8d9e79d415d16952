"""Errors that a user can act on. The command line prints their message as one line."""


class VehicleDetError(Exception):
    """Base of every error that names a cause in the user's input or environment."""


class ConfigError(VehicleDetError):
    """A wrong option, config file or recipe."""


class DataError(VehicleDetError):
    """A data set or label file that cannot be used."""


class SourceError(VehicleDetError):
    """A picture, video or camera that cannot be read."""


class ModelError(VehicleDetError):
    """A model that cannot be loaded, run or exported."""


class OutputError(VehicleDetError):
    """A result that cannot, or must not, be written."""


class TrainingError(VehicleDetError):
    """A run that cannot start or go on."""
