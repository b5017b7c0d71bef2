"""OpenCV's cascade files: both of its XML formats in, and the newer one out."""

from .document import is_xml
from .reader import read_cascade, read_detector
from .writer import write_cascade

__all__ = ["is_xml", "read_cascade", "read_detector", "write_cascade"]
