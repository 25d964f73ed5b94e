"""Resampling of images."""

from jax._src.base.source import publish as _publish
from jax._src.image.resizing import ResizeMethod, resize, scale_and_translate

_publish(globals())
