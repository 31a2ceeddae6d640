"""Making models from stored values, which were validated when they were written.

Building the models is most of what a page costs. A blank takes plain attribute assignments, which
CPython does fastest, and then becomes the frozen model in place.
"""

from collections.abc import Callable
from functools import partial
from typing import Any, Generic, TypeVar

from pydantic import BaseModel

M = TypeVar("M", bound=BaseModel)


class Unvalidated(Generic[M]):
    def __init__(self, model: type[M]) -> None:
        class Blank(BaseModel, defer_build=True):
            __setattr__ = object.__setattr__
            __delattr__ = object.__delattr__  # CPython takes its quick path only with both

        self._model, self._fields = model, set(model.model_fields)
        self.blank: Callable[[], Any] = partial(object.__new__, Blank)

    def finish(self, blanks: list[Any]) -> list[M]:
        """Each blank must have been given every field, in the model's order."""
        model, fields = self._model, self._fields
        for blank in blanks:
            blank.__pydantic_fields_set__ = fields.copy()
            blank.__pydantic_extra__ = blank.__pydantic_private__ = None
            blank.__class__ = model
        return blanks
