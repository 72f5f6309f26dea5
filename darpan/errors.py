"""The ways in which a request is refused."""

from darpan_spark.errors import DarpanError


class NotFound(DarpanError):
    """The thing does not exist, or is another tenant's."""


class Forbidden(DarpanError):
    """The caller's role is too low."""


class Refused(DarpanError):
    """The request is understood, but the present state does not allow it."""


class OverLimit(DarpanError):
    """A stated limit on size or rate was reached."""


class Unauthenticated(DarpanError):
    """No valid token or password was given."""
