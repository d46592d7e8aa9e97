"""What a column's values mean. The same code reads a file's cell, a frame's and a live call's."""

from germane.schema.column import ColumnSchema, UnreadableError

__all__ = ["ColumnSchema", "UnreadableError"]
