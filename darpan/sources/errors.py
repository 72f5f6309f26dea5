"""How a connection can fail. No message holds a credential."""

from darpan_spark.errors import DarpanError


class ConnectionRefused(DarpanError):
    """Trying again will not help: a changed host key, a wrong password, a faulty query."""


class ConnectionLost(DarpanError):
    """Trying again may help."""


class SignInRefused(ConnectionRefused):
    """Trying again may lock the account."""


class NothingArrived(DarpanError):
    """A side's file is absent, so there is nothing to compare."""
