"""The models that can be exported."""

from export import dsddn

LOADERS = {"dsddn": dsddn.load}
