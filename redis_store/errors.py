"""Everything that a store, an inbox or a worker raises. docs/api.md shows the tree."""


class StoreError(Exception):
    """The root of all errors of this package."""


class InvalidInputError(StoreError, ValueError):
    """An argument is malformed or past a limit. The message names it."""


class InvalidAnswerError(InvalidInputError):
    """The answer does not fit the request's form. The request is still pending."""


class TenantRequiredError(InvalidInputError):
    """The call needs a tenant, and neither `for_tenant` nor `tenant_scope` gave one."""


class ConfigurationError(StoreError):
    """The server, the credentials or the namespace cannot be used as they are set up."""


class StoreUnavailableError(StoreError):
    """The outcome is unknown, and the call is safe to repeat."""


class NotConfirmedError(StoreUnavailableError):
    """The primary took the write, but `min_replicas` or `fsync` was not confirmed."""


class StoreFullError(StoreError):
    """The server is at `maxmemory` and refused the write whole."""


class UnknownRunError(StoreError):
    """The tenant has no such run."""


class UnknownRequestError(StoreError):
    """The run or session has no such request."""


class RunNotWaitingError(StoreError):
    """The run is closed."""


class RequestExpiredError(RunNotWaitingError):
    """The request's deadline has passed."""


class AlreadyAnsweredError(StoreError):
    """Another answer won."""


class RequestConflictError(StoreError):
    """A request id or a run id is already in use for something else."""


class LeaseLostError(StoreError):
    """The handler's delivery was taken over, cancelled or erased. Nothing was written."""


class WaitTimeoutError(StoreError, TimeoutError):
    """The request was still pending when the wait ended."""
