from enum import IntEnum


class ErrorCode(IntEnum):
    """The values of `whittle_code` in whittle.h."""

    INVALID_ARGUMENT = 1
    IO_ERROR = 2
    INVALID_MODEL = 3
    NOT_IMPLEMENTED = 4
    NOT_IN_PACKAGE = 5
    UNSUPPORTED_CPU = 6
    OUT_OF_MEMORY = 7
    RUN_FAILED = 8
    CANCELLED = 9


class Error(Exception):
    """A model could not be loaded or run. `code` says which kind of failure it was."""

    __module__ = "whittle"

    def __init__(self, code: ErrorCode, message: str) -> None:
        super().__init__(code, message)
        self.code = code

    def __str__(self) -> str:
        return str(self.args[1])
